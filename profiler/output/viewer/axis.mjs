// The ticks and labels of a time axis.

import { themeColor } from "./page.mjs";
import { moment } from "./words.mjs";

const TICK_DISTANCE = 90;

/**
 * @param {number} least
 * @returns {number} The next of 1, 2, 5, 10, 20, ...
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {{start: number, size: number, width: number, top: number}} axis Nanoseconds, then pixels.
 */
export function drawAxis(context, { start, size, width, top }) {
  if (!width || !size) return;
  const perPixel = size / width;
  const tick = roundStep(perPixel * TICK_DISTANCE);
  context.fillStyle = themeColor("muted");
  for (let at = Math.ceil(start / tick) * tick; at < start + size; at += tick) {
    const x = Math.round((at - start) / perPixel);
    const label = moment(at, tick);
    context.fillRect(x, top, 1, 5);
    if (x + 4 + context.measureText(label).width < width) context.fillText(label, x + 4, top + 9);
  }
}
