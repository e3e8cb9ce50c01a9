// The parts of the page that describe the recording: its facts, warnings, events and threads.

import { byId, element, frameColor } from "./page.mjs";
import { weightOfThreads } from "./selection.mjs";
import { counted, percent } from "./words.mjs";

/** @import { Measure, Profile } from "./profile.mjs" */

/** @type {Record<string, string>} */
const KIND_LABELS = {
  program: "program",
  library: "libraries",
  kernel: "kernel",
  jit: "JIT",
  python: "Python",
  truncated: "callers missing",
  blocked: "blocked",
  preempted: "preempted",
};

/** @param {Profile} profile */
export function showFacts(profile) {
  const title = byId("title", HTMLElement);
  title.textContent = title.title = profile.title;
  document.title = `${profile.title} · pmcprof`;
  for (const [key, value] of profile.facts) {
    byId("facts", HTMLElement).append(element("span", "", element("i", "", key), ` ${value}`));
  }
  const events = byId("event", HTMLSelectElement);
  for (const measure of profile.measures) events.add(new Option(measure.name));
  events.selectedIndex = Math.max(
    0,
    profile.measures.findIndex(({ cells }) => cells.stack.length),
  );
  const listed = profile.by === "cpu" ? "CPU" : profile.by[0].toUpperCase() + profile.by.slice(1);
  byId("name-heading", HTMLElement).textContent = listed;
}

/** @param {string[]} warnings */
export function showWarnings(warnings) {
  const list = byId("warnings", HTMLElement);
  list.replaceChildren(...warnings.map((warning) => element("li", "", warning)));
  list.hidden = !warnings.length;
}

/**
 * @param {Profile} profile
 * @param {boolean} dark
 */
export function showLegend(profile, dark) {
  const present = new Set(profile.frames.map((frame) => frame.kind));
  const kinds = Object.keys(KIND_LABELS).filter((kind) => present.has(kind));
  byId("legend", HTMLElement).replaceChildren(
    ...kinds.map((kind) => {
      const swatch = element("i", "");
      swatch.style.background = frameColor({ name: kind, module: "", kind }, dark);
      return element("span", "", swatch, KIND_LABELS[kind]);
    }),
  );
}

/**
 * @typedef {object} Group
 * @property {string} key Names it in the page's address.
 * @property {string} label
 * @property {number[]} members Entries of the profile's threads, which has one for each name.
 */

/**
 * @param {Profile} profile
 * @param {"thread" | "process" | "name"} kind
 * @returns {Group[]} Each under its last name.
 */
export function groupThreads({ threads }, kind) {
  /** @type {Map<string, Group>} */
  const groups = new Map();
  for (const [id, { name, process, pid, tid, life }] of threads.entries()) {
    const program = life?.hint ? `${process} ${life.hint}` : process;
    const own = name === process ? program : name;
    const key = { thread: `tid ${tid}`, process: `pid ${pid}`, name: `name ${name}` }[kind];
    const group = groups.get(key) ?? { key, label: "", members: [] };
    group.label = { thread: `${own} ${tid}`, process: `${program} ${pid}`, name }[kind];
    group.members.push(id);
    groups.set(key, group);
  }
  return [...groups.values()];
}

/** Offers all threads, each one, and those that share a process or a name. */
export class ThreadMenu {
  menu = byId("thread", HTMLSelectElement);
  /** @type {(Group & {section: string, isOffered: boolean})[]} */
  entries = [];

  /** @param {Profile} profile */
  constructor(profile) {
    const { threads } = profile;
    const members = [...threads.keys()];
    const lastNames = new Map(threads.map(({ tid, name }) => [tid, name]));
    this.profile = profile;
    this.entries.push({ section: "", key: "", label: "all threads", members, isOffered: true });
    /** @type {[string, "process" | "name" | "thread"][]} */
    const sections = [
      ["Processes", "process"],
      ["Threads of one name", "name"],
      ["Threads", "thread"],
    ];
    for (const [section, kind] of sections) {
      const groups = groupThreads(profile, kind);
      for (const group of groups) {
        const count = new Set(group.members.map((id) => threads[id].tid)).size;
        const { tid, name } = threads[group.members[0]];
        const isFormerName = kind === "name" && lastNames.get(tid) !== name;
        const isOffered = kind === "thread" || (groups.length > 1 && (count > 1 || isFormerName));
        const label = count > 1 ? `${group.label}, ${counted(count, "thread")}` : group.label;
        this.entries.push({ ...group, section, label, isOffered });
      }
    }
  }

  /**
   * @param {Measure} measure The one that the menu was filled for.
   * @param {string} key
   */
  choose(measure, key) {
    this.menu.value = String(this.entries.findIndex((entry) => entry.key === key));
    if (!this.menu.value) this.fill(measure, key);
  }

  get key() {
    return this.entries[Number(this.menu.value)].key;
  }

  /**
   * @param {Measure} measure Gives the shares, by which each section is sorted.
   * @param {string} key The group to choose; all threads if there is none such.
   */
  fill(measure, key) {
    const weights = weightOfThreads(this.profile, measure);
    const sums = this.entries.map(({ members }) =>
      members.reduce((sum, id) => sum + weights[id], 0),
    );
    const chosen = Math.max(
      0,
      this.entries.findIndex((entry) => entry.key === key),
    );
    this.menu.replaceChildren(new Option(this.entries[0].label, "0"));
    const offered = [...sums.keys()].filter(
      (id) => id && ((sums[id] && this.entries[id].isOffered) || id === chosen),
    );
    for (const section of new Set(offered.map((id) => this.entries[id].section))) {
      const group = this.menu.appendChild(document.createElement("optgroup"));
      const ids = offered.filter((id) => this.entries[id].section === section);
      group.label = section;
      for (const id of ids.sort((a, b) => sums[b] - sums[a])) {
        const label = `${this.entries[id].label} (${percent(sums[id], sums[0])})`;
        group.append(new Option(label, String(id)));
      }
    }
    this.menu.value = String(chosen);
  }

  /** @returns {Uint8Array} 1 for each chosen thread. */
  get chosen() {
    const chosen = new Uint8Array(this.profile.threads.length);
    for (const id of this.entries[Number(this.menu.value)].members) chosen[id] = 1;
    return chosen;
  }
}
