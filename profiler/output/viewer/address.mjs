// Keeps the view in the page's address, so that a reload or a copy gives the same one, and Back
// undoes a step. It goes by names, so that it also fits another report of the same program.

import { byId, clamp } from "./page.mjs";

/** @import { Place } from "./boxes.mjs" */
/** @import { Profile } from "./profile.mjs" */

/** @typedef {"merge" | "invert" | "chart"} ViewName */
/** @type {ViewName[]} Each is the id of its button. */
export const VIEWS = ["merge", "invert", "chart"];
const COLUMNS = ["self", "total", "samples", "name", "module"];

/**
 * @typedef {object} ViewState
 * @property {string} event
 * @property {string} threads The key of a group.
 * @property {string} lanes
 * @property {ViewName} view
 * @property {[number, number] | null} slots
 * @property {Place} zoom
 * @property {number} subject
 * @property {string} search
 * @property {[string, boolean]} sort The column, and whether it descends.
 */

export class Address {
  /** The kind of step that the newest entry of the history may still absorb. */
  openStep = "";

  /**
   * @param {Profile} profile
   * @param {{state: ViewState, restore: (state: ViewState) => void}} viewer As it opens.
   */
  constructor(profile, viewer) {
    this.profile = profile;
    this.viewer = viewer;
    this.defaults = this.fieldsOf(viewer.state);
    /** The view as it was last written or read. */
    this.written = "";
    if (location.hash) this.recall();
    addEventListener("popstate", () => this.recall());
    // These reach the window after the page's parts have acted on them.
    for (const type of ["click", "change"]) addEventListener(type, () => this.remember(""));
    addEventListener("input", ({ target }) => {
      if (target instanceof HTMLInputElement) this.remember("typing");
    });
    addEventListener("keyup", ({ key }) => this.remember(key.startsWith("Arrow") ? "arrows" : ""));
  }

  /** @param {number} frame Its module is given where another frame has its name. */
  nameOf(frame) {
    const { frames } = this.profile;
    const { name, module } = frames[frame];
    const isShared = frames[frame - 1]?.name === name || frames[frame + 1]?.name === name;
    return isShared ? `${name}\t${module}` : name;
  }

  /**
   * @param {ViewState} state
   * @returns {Record<string, string>}
   */
  fieldsOf({ event, threads, lanes, view, slots, zoom, subject, search, sort }) {
    const { start, step } = this.profile.time;
    return {
      event,
      threads,
      lanes,
      view,
      time: slots
        ? [slots[0], slots[1] + 1].map((slot) => (start + slot * step) / 1e9).join("_")
        : "",
      zoom: zoom.frames.map((frame) => this.nameOf(frame)).join("\n"),
      at: zoom.time === null ? "" : String(zoom.time),
      function: subject ? this.nameOf(subject) : "",
      search,
      sort: `${sort[1] ? "-" : ""}${sort[0]}`,
    };
  }

  /**
   * What this report does not have falls back to how the page opens.
   * @param {Record<string, string>} fields
   * @returns {ViewState}
   */
  stateOf(fields) {
    const { frames, measures, time } = this.profile;
    const ids = new Map(frames.map((_, frame) => [this.nameOf(frame), frame]));
    /** @type {(key: string, choices: string[]) => string} */
    const oneOf = (key, choices) => (choices.includes(fields[key]) ? fields : this.defaults)[key];
    const [from, to] = fields.time
      .split("_")
      .map((seconds) =>
        clamp(Math.round((Number(seconds) * 1e9 - time.start) / time.step), 0, time.slots),
      );
    const path = fields.zoom.split("\n").map((name) => ids.get(name) ?? 0);
    const sort = oneOf(
      "sort",
      COLUMNS.flatMap((column) => [column, `-${column}`]),
    );
    return {
      event: oneOf(
        "event",
        measures.map(({ name }) => name),
      ),
      threads: fields.threads,
      lanes: oneOf(
        "lanes",
        [...byId("lane-kind", HTMLSelectElement).options].map(({ value }) => value),
      ),
      view: VIEWS.find((view) => view === fields.view) ?? "merge",
      slots: from < to ? [from, to - 1] : null,
      zoom: {
        frames: path.slice(0, [...path, 0].indexOf(0)),
        time: fields.at ? Number(fields.at) : null,
      },
      subject: ids.get(fields.function) ?? 0,
      search: fields.search,
      sort: [sort.replace("-", ""), sort.startsWith("-")],
    };
  }

  /** @returns {string} What differs from how the page opens. */
  encode() {
    const fields = Object.entries(this.fieldsOf(this.viewer.state));
    return `${new URLSearchParams(fields.filter(([key, value]) => value !== this.defaults[key]))}`;
  }

  /** @param {string} step A run of steps of one kind makes one entry, unless the kind is "". */
  remember(step) {
    const text = this.encode();
    if (text === this.written) return;
    history[step && step === this.openStep ? "replaceState" : "pushState"](null, "", `#${text}`);
    this.written = text;
    this.openStep = step;
  }

  recall() {
    const given = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    this.viewer.restore(this.stateOf({ ...this.defaults, ...given }));
    this.written = this.encode();
    this.openStep = "";
  }
}
