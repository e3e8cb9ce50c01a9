// Helpers for elements, canvases and colours.

/** @import { Frame } from "./profile.mjs" */

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${id}`);
  return found;
}

/**
 * Strings become text nodes, never markup.
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/**
 * @param {() => void} work
 * @returns {() => void} Asks for the work to be done before the next paint, once.
 */
export function oncePerPaint(work) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      work();
    });
  };
}

/**
 * Clears a canvas and sizes it to the screen's pixels. Drawing is then in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function beginDrawing(canvas) {
  const context = canvas.getContext("2d");
  if (!context) throw new Error("this browser cannot draw on a canvas");
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== across) canvas.width = across;
  if (canvas.height !== down) canvas.height = down;
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  const style = getComputedStyle(canvas);
  context.font = `${style.fontSize} ${style.fontFamily}`;
  context.textBaseline = "middle";
  return { context, width, height };
}

/** @param {string} name A colour of the style sheet. */
export function themeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** @type {Record<string, [number[], number]>} The hues of its modules, and a saturation. */
const KIND_COLORS = {
  program: [[20], 92],
  library: [[46, 58, 74, 92], 68],
  kernel: [[178], 42],
  jit: [[135], 45],
  python: [[285, 300, 315], 55],
  blocked: [[208], 85],
  preempted: [[240], 70],
  truncated: [[345], 60],
};

/** @param {string} text */
function hashOf(text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1);
  return hash >>> 16;
}

/**
 * The kind of code and the module give the hue, and the name a shade, the same in every report.
 * @param {Frame} frame
 * @param {boolean} dark
 */
export function frameColor({ name, module, kind }, dark) {
  const [hues, saturation] = KIND_COLORS[kind] ?? [[220], 14];
  const shade = hashOf(name);
  const hue = hues[hashOf(module) % hues.length] + (shade % 13) - 6;
  const lightness = (dark ? 58 : 70) + (shade >>> 13);
  return `hsl(${hue} ${saturation * (dark ? 0.8 : 1)}% ${lightness}%)`;
}

/**
 * @param {string[] | null} lines A name, figures and a remark; null hides the tooltip.
 * @param {MouseEvent} pointer
 */
export function showTooltip(lines, { clientX, clientY }) {
  const tooltip = byId("tooltip", HTMLElement);
  tooltip.hidden = !lines;
  if (!lines) return;
  tooltip.replaceChildren(...lines.map((line, i) => element(["b", "span"][i] ?? "i", "", line)));
  const { offsetWidth, offsetHeight } = tooltip;
  const left = Math.max(0, Math.min(clientX + 14, innerWidth - offsetWidth - 8));
  const top = clientY + 18 + offsetHeight > innerHeight ? clientY - offsetHeight - 8 : clientY + 18;
  tooltip.style.transform = `translate(${left}px, ${top}px)`;
}
