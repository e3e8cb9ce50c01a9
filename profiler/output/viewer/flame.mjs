// The flame graph and the stack chart: boxes on a canvas that stays in place while its container
// scrolls.

import { drawAxis } from "./axis.mjs";
import { Box } from "./boxes.mjs";
import { ChartBox } from "./chart.mjs";
import { beginDrawing, byId, clamp, frameColor, oncePerPaint, themeColor } from "./page.mjs";
import { boxLabel } from "./words.mjs";

/** @import { Place } from "./boxes.mjs" */
/** @import { Frame } from "./profile.mjs" */

const BOX_HEIGHT = 18;
const NARROWEST_BOX = 0.5;
const NARROWEST_LABEL = 30;
/** Rows are laid out this far beyond the bottom edge. Scrolling finds the deeper ones. */
const ROWS_AHEAD = 150;

/**
 * @typedef {object} FlameListener
 * @property {(box: Box) => void} picked
 * @property {() => void} zoomed
 * @property {(box: Box | null, pointer: MouseEvent) => void} hovered
 */

export class FlameGraph {
  scroller = byId("flame", HTMLElement);
  canvas = byId("flame-canvas", HTMLCanvasElement);
  spacer = byId("flame-spacer", HTMLElement);
  root = new Box(null, 0);
  zoom = this.root;
  /** What the user zoomed to. It outlasts selections that lack it, where `zoom` is a caller. */
  wanted = this.root.place;
  /** @type {MouseEvent | null} Its last move over the canvas. */
  pointer = null;
  /** Where the keyboard is. */
  cursor = this.root;
  /** @type {Box[][]} The boxes that are wide enough to see, by depth. */
  rows = [];
  /** @type {Uint8Array | null} The frames that the search found. */
  matches = null;
  /** The frame to outline, or 0. */
  subject = 0;
  dark = false;
  /** @type {Map<number, string>} */
  colors = new Map();
  redraw = oncePerPaint(() => this.draw());

  /**
   * @param {Frame[]} frames
   * @param {FlameListener} listener
   */
  constructor(frames, listener) {
    this.frames = frames;
    this.listener = listener;
    new ResizeObserver(this.redraw).observe(this.scroller);
    for (const type of ["scroll", "focus", "blur"]) {
      this.scroller.addEventListener(type, this.redraw);
    }
    this.scroller.addEventListener("keydown", (event) => this.handleKey(event));
    this.canvas.addEventListener("mouseleave", (event) => {
      this.pointer = null;
      listener.hovered(null, event);
    });
    this.canvas.addEventListener("mousemove", (event) => {
      this.pointer = event;
      this.hover();
    });
    this.canvas.addEventListener("click", (event) => {
      const box = this.boxUnder(event);
      if (!box || event.detail > 1) return;
      this.cursor = box;
      listener.picked(box);
      this.zoomTo(box);
    });
  }

  /**
   * @param {Box} root
   */
  show(root) {
    this.root = root;
    this.cursor = this.zoom = root.follow(this.wanted);
    this.listener.zoomed();
    this.redraw();
  }

  zoomOut() {
    this.scroller.scrollTop = 0;
    this.zoomTo((this.cursor = this.root));
  }

  hover() {
    if (!this.pointer) return;
    const box = this.boxUnder(this.pointer);
    this.canvas.style.cursor = box ? "pointer" : "";
    this.listener.hovered(box, this.pointer);
  }

  /** @param {boolean} dark */
  setTheme(dark) {
    this.dark = dark;
    this.colors.clear();
    this.redraw();
  }

  /** @param {Box} box */
  zoomTo(box) {
    this.zoom = box;
    this.wanted = box.place;
    this.listener.zoomed();
    this.redraw();
  }

  /**
   * @param {Box} box
   * @param {number} margin Rows to show around it.
   */
  scrollTo(box, margin) {
    const { scrollTop, clientHeight } = this.scroller;
    const top = (box.depth - margin) * BOX_HEIGHT;
    const bottom = (box.depth + 1 + margin) * BOX_HEIGHT;
    this.scroller.scrollTop = clamp(scrollTop, bottom - clientHeight, top);
  }

  /** @param {(frame: number) => unknown} isWanted Brings the widest such box into sight. */
  reveal(isWanted) {
    const wanted = this.rows.flat().filter((box) => isWanted(box.frame));
    const widest = wanted.sort((a, b) => b.weight - a.weight)[0];
    if (widest) this.scrollTo(widest, 2);
  }

  /** @param {Box} box */
  moveTo(box) {
    this.cursor = box;
    this.scrollTo(box, 0);
    this.listener.picked(box);
    this.redraw();
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { cursor } = this;
    const row = this.rows[cursor.depth] ?? [];
    /** @type {Record<string, () => Box | null | undefined>} */
    const moves = {
      ArrowUp: () => cursor.parent,
      ArrowDown: () => [...cursor.children].sort((a, b) => b.weight - a.weight)[0],
      ArrowLeft: () => row.filter((box) => box.start < cursor.start).at(-1),
      ArrowRight: () => row.find((box) => box.start > cursor.start),
    };
    if (event.key === "Enter") {
      this.zoomTo(cursor);
    } else if (event.key in moves) {
      const box = moves[event.key]() ?? cursor;
      if (box.depth < this.zoom.depth) this.zoomTo(box);
      this.moveTo(box);
    } else {
      return;
    }
    event.preventDefault();
  }

  /**
   * @param {Box} box
   * @param {number} width The canvas's.
   * @returns {[number, number]} Its left edge and its width.
   */
  span(box, width) {
    if (box.depth <= this.zoom.depth) return [0, width];
    const scale = width / this.zoom.size;
    return [(box.start - this.zoom.start) * scale, box.size * scale];
  }

  /** @param {MouseEvent} pointer */
  boxUnder({ clientX, clientY }) {
    const corner = this.canvas.getBoundingClientRect();
    const [offsetX, offsetY] = [clientX - corner.left, clientY - corner.top];
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / BOX_HEIGHT)] ?? [];
    const { clientWidth } = this.canvas;
    const under = row.find((box) => {
      const [left, size] = this.span(box, clientWidth);
      return offsetX >= left && offsetX < left + size;
    });
    return under ?? null;
  }

  layOut() {
    const { scrollTop, clientWidth, clientHeight } = this.scroller;
    const narrowest = (this.zoom.size * NARROWEST_BOX) / clientWidth;
    const deepest = (scrollTop + clientHeight) / BOX_HEIGHT + ROWS_AHEAD;
    this.rows = this.root.weight ? this.zoom.path.map((box) => [box]) : [];
    for (let row = [this.zoom]; row.length && this.rows.length < deepest; ) {
      row = row.flatMap((box) => box.children.filter((child) => child.size >= narrowest));
      if (row.length) this.rows.push(row);
    }
    this.canvas.style.height = `${clientHeight}px`;
    // A zoom with fewer rows must not pull the graph from under the pointer.
    const least = (this.zoom.depth * BOX_HEIGHT >= scrollTop ? scrollTop : 0) + clientHeight;
    this.spacer.style.height = `${Math.max(this.rows.length * BOX_HEIGHT, least)}px`;
  }

  /** @param {number} frame */
  color(frame) {
    let color = this.colors.get(frame);
    if (!color) this.colors.set(frame, (color = frameColor(this.frames[frame], this.dark)));
    return color;
  }

  draw() {
    this.layOut();
    const { context, width, height } = beginDrawing(this.canvas);
    const { scrollTop } = this.scroller;
    const [found, label, faded, text] = ["found", "label", "faded", "text"].map(themeColor);
    const letter = context.measureText("n").width;
    const hasKeyboard = this.scroller.matches(":focus-visible");
    const first = Math.floor(scrollTop / BOX_HEIGHT);

    for (const box of this.rows.slice(first, first + height / BOX_HEIGHT + 2).flat()) {
      const [left, span] = this.span(box, width);
      const size = span > 3 ? span - 1 : span;
      const top = box.depth * BOX_HEIGHT - scrollTop;
      const isFound = this.matches?.[box.frame];
      const isFaded = !isFound && (this.matches || box.depth < this.zoom.depth);
      context.fillStyle = isFound ? found : this.color(box.frame);
      context.globalAlpha = isFaded ? 0.3 : 1;
      context.fillRect(left, top, size, BOX_HEIGHT - 1);
      context.globalAlpha = 1;
      if (size >= NARROWEST_LABEL) {
        context.fillStyle = isFaded ? faded : label;
        const name = fitted(context, this.frames[box.frame].name, size - 8, letter);
        context.fillText(name, left + 4, top + BOX_HEIGHT / 2);
      }
      const isCursor = hasKeyboard && box === this.cursor;
      if (isCursor || (this.subject && box.frame === this.subject)) {
        context.strokeStyle = text;
        context.lineWidth = isCursor ? 3 : 1.5;
        context.strokeRect(left + 1, top + 1, Math.max(size - 2, 0), BOX_HEIGHT - 3);
      }
    }
    if (this.zoom instanceof ChartBox && this.zoom.weight) {
      context.fillStyle = themeColor("page");
      context.fillRect(0, 0, width, BOX_HEIGHT);
      drawAxis(context, { start: this.zoom.start, size: this.zoom.size, width, top: 1 });
    }
    this.hover();
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} fullName
 * @param {number} room
 * @param {number} letter The width of an ASCII letter; others are measured.
 */
function fitted(context, fullName, room, letter) {
  const most = Math.floor(room / letter);
  const name = boxLabel(fullName, most);
  if (/^[ -~…]*$/.test(name.slice(0, most))) {
    return name.length <= most ? name : `${name.slice(0, most - 1)}…`;
  }
  const characters = [...name.slice(0, 2 * most)];
  let text = characters.join("");
  for (let width; characters.length && (width = context.measureText(text).width) > room; ) {
    characters.length = Math.floor((characters.length * room) / width);
    text = `${characters.join("")}…`;
  }
  return text;
}
