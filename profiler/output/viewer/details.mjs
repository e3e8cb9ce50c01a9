// The chosen function's hot lines, callers and callees.

import { byId, element } from "./page.mjs";
import { nameCell, shareCell } from "./table.mjs";
import { amount, grouped, percent } from "./words.mjs";

/** @import { HotLine } from "./lines.mjs" */
/** @import { Profile } from "./profile.mjs" */
/** @import { FunctionRow, Neighbor } from "./selection.mjs" */
/** @import { Scale } from "./table.mjs" */

const MOST_NEIGHBORS = 200;
const MOST_LINES = 12;
/** Of the hottest line. With their source, cold lines would push the hot ones out of sight. */
const COLDEST_SOURCE = 0.03;
const CONTEXT_LINES = 2;

export class Details {
  pane = byId("details", HTMLElement);

  /**
   * @param {Profile} profile
   * @param {(frame: number) => void} picked
   */
  constructor({ frames, lines }, picked) {
    this.lines = lines;
    this.frames = frames;
    this.picked = picked;
  }

  /** @param {string} hint */
  clear(hint) {
    this.pane.replaceChildren(element("p", "hint", hint));
  }

  /**
   * @param {FunctionRow} row
   * @param {Record<"callers" | "callees", Neighbor[]>} sides
   * @param {HotLine[]} hotLines
   * @param {Scale} scale
   */
  show(row, { callers, callees }, hotLines, scale) {
    const { name, module, inlined } = this.frames[row.frame];
    const sum = (/** @type {number} */ weight) =>
      `${percent(weight, scale.whole)} (${amount(weight, scale.unit)})`;
    const sums = [`total ${sum(row.total)}`, `self ${sum(row.self)}`, module];
    if (inlined) sums.push("inlined");
    const hadFocus = this.pane.contains(document.activeElement);
    this.pane.replaceChildren(
      element("h2", "", name),
      element("p", "sums", sums.filter(Boolean).join(" · ")),
      ...(hotLines.length ? [this.listLines(hotLines, scale)] : []),
      this.list("Callers", callers, scale),
      this.list("Callees", callees, scale),
    );
    if (hadFocus) this.pane.querySelector("button")?.focus();
  }

  /**
   * The hottest lines by weight; with source, in the order of the file, among their neighbours.
   * @param {HotLine[]} hotLines Heaviest first.
   * @param {Scale} scale
   */
  listLines(hotLines, scale) {
    const { files, source } = this.lines;
    const least = source ? hotLines[0].total * COLDEST_SOURCE : 0;
    const shown = hotLines.slice(0, MOST_LINES).filter(({ total }) => total >= least);
    const heading = element("h3", "", "Lines ", element("i", "", "with what they call"));
    const list = element("section", "lines", heading);
    for (const file of new Set(shown.map((line) => line.file))) {
      const own = shown.filter((line) => line.file === file);
      const textAt = (/** @type {number} */ number) => source?.get(`${file}:${number}`);
      const hasSource = own.some(({ number }) => textAt(number) !== undefined);
      const name = files[file].slice(files[file].lastIndexOf("/") + 1);
      let numbers = own.map(({ number }) => number);
      if (hasSource) {
        const around = [...Array(2 * CONTEXT_LINES + 1).keys()].map((i) => i - CONTEXT_LINES);
        const near = numbers.flatMap((number) => around.map((step) => number + step));
        numbers = [...new Set(near)].filter(
          (at) => numbers.includes(at) || textAt(at) !== undefined,
        );
        numbers.sort((a, b) => a - b);
        const place = element("i", "", ` in ${name}`);
        place.title = files[file];
        if (file === shown[0].file) heading.append(element("i", "", ","), place);
        else list.append(element("p", "hint", place));
      }
      const texts = numbers.map((number) => textAt(number) ?? "");
      const indents = texts.filter((text) => text.trim()).map((text) => text.search(/\S/));
      for (const [i, number] of numbers.entries()) {
        const line = hotLines.find((other) => other.file === file && other.number === number);
        const cells = hasSource
          ? [
              element("i", "number", `${number}`),
              element("code", "", texts[i].slice(Math.min(...indents))),
            ]
          : [element("code", "", `${name}:${number}`)];
        const share = line ? shareCell(line.total, scale) : element("span", "");
        const row = list.appendChild(
          element("div", hasSource ? "line source" : "line", share, ...cells),
        );
        if (hasSource && i && numbers[i - 1] < number - 1) row.classList.add("after-gap");
        if (line) row.title = `${files[file]}:${number}, self ${percent(line.self, scale.whole)}`;
      }
      if (source && !hasSource) {
        list.append(element("p", "hint", `${files[file]} could not be read`));
      }
    }
    const rest = hotLines.length - shown.length;
    if (rest) list.append(element("p", "hint", `the hottest of ${grouped(hotLines.length)} lines`));
    heading.title = source ? "" : "pmcprof report --source adds their text";
    return list;
  }

  /**
   * @param {string} title
   * @param {Neighbor[]} entries
   * @param {Scale} scale
   */
  list(title, entries, scale) {
    const list = element("section", title.toLowerCase(), element("h3", "", title));
    for (const { frame, weight } of entries.slice(0, MOST_NEIGHBORS)) {
      const cells = [shareCell(weight, scale), nameCell(this.frames[frame].name)];
      const button = list.appendChild(element("button", "row", ...cells));
      button.addEventListener("click", () => this.picked(frame));
    }
    const rest = entries.length - MOST_NEIGHBORS;
    if (rest > 0) list.append(element("p", "hint", `and ${grouped(rest)} lighter ones`));
    if (!entries.length) list.append(element("p", "hint", "none"));
    return list;
  }
}
