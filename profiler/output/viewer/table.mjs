// The function table, of which only the rows in sight exist.

import { byId, clamp, element, oncePerPaint } from "./page.mjs";
import { abridged, grouped, percent, shortAmount } from "./words.mjs";

/** @import { Frame } from "./profile.mjs" */
/** @import { FunctionRow } from "./selection.mjs" */

const TABLE_ROW_HEIGHT = 24;
const LONG_NAME = 48;

/** @typedef {{whole: number, unit: string}} Scale What shares are shares of. */

/**
 * @param {number} weight
 * @param {Scale} scale
 */
export function shareCell(weight, { whole, unit }) {
  const cell = element(
    "span",
    "share",
    element("b", "", percent(weight, whole)),
    element("span", "", shortAmount(weight, unit)),
  );
  cell.style.setProperty("--share", `${(100 * weight) / whole}%`);
  return cell;
}

/** @param {string} text */
export function nameCell(text) {
  const cell = element("span", "name", text.length > LONG_NAME ? abridged(text) : text);
  cell.title = text;
  return cell;
}

export class FunctionTable {
  scroller = byId("functions", HTMLElement);
  body = byId("function-rows", HTMLElement);
  headings = byId("function-headings", HTMLElement).querySelectorAll("button");
  /** @type {FunctionRow[]} */
  rows = [];
  /** @type {Scale} */
  scale = { whole: 0, unit: "" };
  column = "self";
  descending = true;
  subject = 0;
  /** @type {Map<number, HTMLElement>} By index. They are kept, and with them selected text. */
  drawn = new Map();
  redraw = oncePerPaint(() => this.draw());

  /**
   * @param {Frame[]} frames
   * @param {(frame: number) => void} picked
   */
  constructor(frames, picked) {
    this.frames = frames;
    this.picked = picked;
    new ResizeObserver(this.redraw).observe(this.scroller);
    this.scroller.addEventListener("scroll", this.redraw);
    this.body.addEventListener("keydown", (event) => this.handleKey(event));
    this.body.addEventListener("click", ({ clientY }) => {
      const top = this.body.getBoundingClientRect().top;
      const row = this.rows[Math.floor((clientY - top) / TABLE_ROW_HEIGHT)];
      if (row && row.frame !== this.subject) picked(row.frame);
    });
    for (const heading of this.headings) {
      heading.addEventListener("click", () => this.sortBy(heading.value));
    }
  }

  /**
   * @param {FunctionRow[]} rows
   * @param {Scale} scale
   */
  show(rows, scale) {
    this.rows = rows;
    this.scale = scale;
    this.sort();
  }

  /** @param {string} column */
  sortBy(column) {
    const isText = column === "name" || column === "module";
    this.descending = column === this.column ? !this.descending : !isText;
    this.column = column;
    this.sort();
  }

  sort() {
    const { frames } = this;
    /** @type {Record<string, (row: FunctionRow) => number | string>} */
    const keys = {
      self: (row) => row.self,
      total: (row) => row.total,
      samples: (row) => row.samples,
      name: (row) => row.frame,
      module: (row) => frames[row.frame].module,
    };
    const key = keys[this.column];
    const sign = this.descending ? -1 : 1;
    this.rows.sort((a, b) => {
      if (key(a) !== key(b)) return key(a) < key(b) ? -sign : sign;
      return b.self - a.self || b.total - a.total || a.frame - b.frame;
    });
    for (const heading of this.headings) {
      const order = this.descending ? "descending" : "ascending";
      const sorted = heading.value === this.column ? order : "none";
      heading.parentElement?.setAttribute("aria-sort", sorted);
    }
    this.scroller.scrollTop = 0;
    this.drawn.clear();
    this.redraw();
  }

  /** @param {number} frame The row to mark and bring into sight, or 0. */
  reveal(frame) {
    const top = this.rows.findIndex((row) => row.frame === frame) * TABLE_ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.scroller;
    this.subject = frame;
    // The headings cover one row.
    const least = top + 2 * TABLE_ROW_HEIGHT - clientHeight;
    if (top >= 0) this.scroller.scrollTop = clamp(scrollTop, least, top);
    this.redraw();
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    const page = Math.floor(this.scroller.clientHeight / TABLE_ROW_HEIGHT) - 1;
    const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page };
    const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
    if (!step || !this.rows.length) return;
    event.preventDefault();
    const at = this.rows.findIndex((row) => row.frame === this.subject);
    this.picked(this.rows[clamp(at + step, 0, this.rows.length - 1)].frame);
  }

  /**
   * @param {FunctionRow} row
   * @param {number} index
   */
  line(row, index) {
    const { name, module } = this.frames[row.frame];
    const cells = [
      shareCell(row.self, this.scale),
      shareCell(row.total, this.scale),
      element("span", "number", grouped(row.samples)),
      nameCell(name),
      nameCell(module),
    ];
    for (const cell of cells) cell.setAttribute("role", "gridcell");
    const line = element("div", "row", ...cells);
    line.setAttribute("role", "row");
    line.setAttribute("aria-rowindex", String(index + 2));
    line.style.top = `${index * TABLE_ROW_HEIGHT}px`;
    return line;
  }

  draw() {
    this.body.style.height = `${this.rows.length * TABLE_ROW_HEIGHT}px`;
    this.scroller.setAttribute("aria-rowcount", String(this.rows.length + 1));
    const first = Math.floor(this.scroller.scrollTop / TABLE_ROW_HEIGHT);
    const count = this.scroller.clientHeight / TABLE_ROW_HEIGHT + 2;
    const inSight = this.rows.slice(first, first + count);
    const lines = inSight.map((row, i) => this.drawn.get(first + i) ?? this.line(row, first + i));
    this.drawn = new Map(lines.map((line, i) => [first + i, line]));
    for (const old of [...this.body.children]) {
      if (!lines.some((line) => line === old)) old.remove();
    }
    for (const [i, line] of lines.entries()) {
      line.setAttribute("aria-selected", String(inSight[i].frame === this.subject));
      if (!line.isConnected) this.body.insertBefore(line, this.body.children[i] ?? null);
    }
  }
}
