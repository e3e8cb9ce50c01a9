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
  events.selectedIndex = Math.max(0, profile.measures.findIndex(({ cells }) => cells.stack.length));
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

/** Offers all threads, each one, and those that share a process or a name. */
export class ThreadMenu {
  menu = byId("thread", HTMLSelectElement);
  /** @type {{section: string, label: string, members: number[]}[]} */
  entries = [];

  /** @param {Profile} profile */
  constructor(profile) {
    const { threads } = profile;
    this.profile = profile;
    this.entries.push({ section: "", label: "all threads", members: [...threads.keys()] });
    this.addGroups("Processes", (id) => `${threads[id].process} ${threads[id].pid}`);
    this.addGroups("Threads of one name", (id) => threads[id].name);
    threads.forEach(({ name, tid }, id) => {
      this.entries.push({ section: "Threads", label: `${name} ${tid}`, members: [id] });
    });
  }

  /**
   * @param {string} section
   * @param {(thread: number) => string} keyOf
   */
  addGroups(section, keyOf) {
    /** @type {Map<string, number[]>} */
    const groups = new Map();
    for (const id of this.profile.threads.keys()) {
      if (!groups.get(keyOf(id))?.push(id)) groups.set(keyOf(id), [id]);
    }
    for (const [key, members] of groups) {
      if (members.length < 2 || groups.size < 2) continue;
      const label = `${key}, ${counted(members.length, "thread")}`;
      this.entries.push({ section, label, members });
    }
  }

  /** @param {Measure} measure Gives the shares, by which each section is sorted. */
  fill(measure) {
    const weights = weightOfThreads(this.profile, measure);
    const sums = this.entries.map(({ members }) =>
      members.reduce((sum, id) => sum + weights[id], 0),
    );
    const chosen = this.menu.value || "0";
    this.menu.replaceChildren(new Option(this.entries[0].label, "0"));
    const offered = [...sums.keys()].filter((id) => id && (sums[id] || String(id) === chosen));
    for (const section of new Set(offered.map((id) => this.entries[id].section))) {
      const group = this.menu.appendChild(document.createElement("optgroup"));
      const ids = offered.filter((id) => this.entries[id].section === section);
      group.label = section;
      for (const id of ids.sort((a, b) => sums[b] - sums[a])) {
        const label = `${this.entries[id].label} (${percent(sums[id], sums[0])})`;
        group.append(new Option(label, String(id)));
      }
    }
    this.menu.value = chosen;
  }

  /** @returns {Uint8Array} 1 for each chosen thread. */
  get chosen() {
    const chosen = new Uint8Array(this.profile.threads.length);
    for (const id of this.entries[Number(this.menu.value)].members) chosen[id] = 1;
    return chosen;
  }
}
