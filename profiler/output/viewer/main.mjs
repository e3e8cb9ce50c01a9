// Holds what the user has chosen, and keeps the parts of the page in step with it.

import { Address, VIEWS } from "./address.mjs";
import { rootBox } from "./boxes.mjs";
import { chartOf } from "./chart.mjs";
import { Details } from "./details.mjs";
import { FlameGraph } from "./flame.mjs";
import { ThreadMenu, groupThreads, showFacts, showLegend, showWarnings } from "./header.mjs";
import { Lanes } from "./lanes.mjs";
import { hotLines, linesOfFunction } from "./lines.mjs";
import { byId, oncePerPaint, showTooltip } from "./page.mjs";
import { loadProfile } from "./profile.mjs";
import { searchFor } from "./search.mjs";
import {
  functionRows,
  isListed,
  neighbors,
  select,
  weightOfStacks,
  weightOverTime,
} from "./selection.mjs";
import { callSpans, functionSpans } from "./spans.mjs";
import { FunctionTable } from "./table.mjs";
import { Timeline } from "./timeline.mjs";
import { samplePeriod } from "./tracks.mjs";
import { amount, counted, moment, percent } from "./words.mjs";

/** @import { ViewName, ViewState } from "./address.mjs" */
/** @import { Box } from "./boxes.mjs" */
/** @import { Profile } from "./profile.mjs" */
/** @import { FunctionRow } from "./selection.mjs" */

class Viewer {
  events = byId("event", HTMLSelectElement);
  search = byId("search", HTMLInputElement);
  help = byId("help", HTMLDialogElement);
  /** @type {ViewName} */
  view = "merge";
  /** Whose stacks the chart shows, in words. */
  charted = "";
  /** @type {Int32Array | null} As linesOfFunction gives them for the subject. */
  subjectLines = null;
  /** Of every thread, over all the time. */
  eventWeight = 0;
  /** The function whose callers and callees are shown, or 0. */
  subject = 0;
  /** @type {FunctionRow[]} */
  rows = [];
  /** @type {{frames: Uint8Array, stacks: Uint8Array, isBroken: boolean} | null} */
  found = null;

  /** @param {Profile} profile */
  constructor(profile) {
    const pick = (/** @type {number} */ frame) => {
      this.pick(frame);
      this.flame.reveal((other) => other === frame);
    };
    this.profile = profile;
    showFacts(profile);
    showWarnings(profile.warnings);
    this.threads = new ThreadMenu(profile);
    this.table = new FunctionTable(profile.frames, pick);
    this.details = new Details(profile, pick);
    this.timeline = new Timeline(
      profile,
      oncePerPaint(() => this.showPhase()),
    );
    this.threadGroups = groupThreads(profile, "thread");
    this.lanes = new Lanes(profile, this.timeline, (key) => this.chooseThreads(key));
    this.flame = new FlameGraph(profile.frames, {
      picked: (box) => this.pickBox(box),
      zoomed: () => this.showStatus(),
      hovered: (box, pointer) => showTooltip(box && this.tooltipOf(box), pointer),
    });
    this.functions = functionSpans(profile);
    this.calls = callSpans(profile, 0);
    this.threads.fill(this.measure, "");
    this.selection = select(profile, this.choice);
    this.listen();
    this.showEvent();
    this.pick(this.table.rows[0]?.frame ?? 0);
    this.address = new Address(profile, this);
  }

  get measure() {
    return this.profile.measures[this.events.selectedIndex];
  }

  get choice() {
    return { measure: this.measure, threads: this.threads.chosen, slots: this.timeline.slots };
  }

  get scale() {
    return { whole: this.selection.whole, unit: this.measure.unit };
  }

  listen() {
    const prefersDark = matchMedia("(prefers-color-scheme: dark)");
    /** @type {[string, string, () => void][]} */
    const handlers = [
      ["event", "change", () => this.showEvent()],
      ["thread", "change", () => this.showThreads()],
      ["search", "input", oncePerPaint(() => this.find())],
      ["merge", "click", () => this.toggleView("merge")],
      ["invert", "click", () => this.toggleView("invert")],
      ["chart", "click", () => this.toggleView("chart")],
      ["theme", "click", () => this.setTheme(!this.flame.dark)],
      ["show-help", "click", () => this.help.showModal()],
      ["reset-zoom", "click", () => this.flame.zoomOut()],
      ["reset-time", "click", () => this.timeline.choose(null)],
    ];
    for (const [id, type, handler] of handlers) {
      byId(id, HTMLElement).addEventListener(type, handler);
    }
    addEventListener("keydown", (event) => this.handleKey(event));
    prefersDark.addEventListener("change", () => this.setTheme(prefersDark.matches));
    this.setTheme(prefersDark.matches);
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey || this.help.open) return;
    const focusFlame = () => this.flame.scroller.focus();
    /** @type {Record<string, () => void>} */
    const whileTyping = {
      Enter: focusFlame,
      Escape: () => {
        this.clearSearch();
        focusFlame();
      },
    };
    /** @type {Record<string, () => void>} */
    const elsewhere = {
      "/": () => this.search.select(),
      "?": () => this.help.showModal(),
      i: () => this.toggleView("invert"),
      c: () => this.toggleView("chart"),
      n: () => this.lanes.scroller.focus(),
      e: () => this.nextEvent(),
      d: () => this.setTheme(!this.flame.dark),
      t: () => this.threads.menu.focus(),
      l: () => this.timeline.canvas.focus(),
      g: focusFlame,
      f: () => this.table.body.focus({ preventScroll: true }),
      Escape: () => this.stepBack(),
    };
    // Typing in a menu chooses an entry by its name.
    const inMenu = { Escape: focusFlame, "/": elsewhere["/"], "?": elsewhere["?"] };
    const isMenu = event.target instanceof HTMLSelectElement;
    /** @type {Record<string, () => void>} */
    const actions = event.target === this.search ? whileTyping : isMenu ? inMenu : elsewhere;
    const action = actions[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  stepBack() {
    if (this.flame.wanted.frames.length) this.flame.zoomOut();
    else if (this.subject) this.pick(0);
    else if (this.found) this.clearSearch();
    else this.timeline.choose(null);
  }

  /** @param {boolean} dark */
  setTheme(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    showLegend(this.profile, dark);
    this.flame.setTheme(dark);
    this.lanes.redraw();
    this.timeline.redraw();
  }

  nextEvent() {
    this.events.selectedIndex = (this.events.selectedIndex + 1) % this.events.length;
    this.showEvent();
  }

  /** @param {ViewName} view */
  setView(view) {
    this.view = view;
    for (const id of VIEWS) byId(id, HTMLElement).setAttribute("aria-pressed", String(id === view));
  }

  /** @param {ViewName} view Choosing it a second time returns to the flame graph. */
  toggleView(view) {
    this.setView(view === this.view ? "merge" : view);
    this.flame.zoomOut();
    this.showGraph();
  }

  showGraph() {
    const { profile, choice, view } = this;
    if (view !== "chart") {
      this.flame.show(rootBox(profile, this.selection, view === "invert"));
      return;
    }
    const { root, thread, others } = chartOf(profile, choice, this.threadGroups);
    const remark = others ? `, the busiest of ${others + 1}; a lane picks another` : "";
    this.charted = thread ? `${thread.label}${remark}` : "";
    this.flame.show(root);
  }

  /** @param {string} key A lane's. */
  chooseThreads(key) {
    this.threads.choose(this.measure, key);
    this.showThreads();
  }

  showEvent(threads = this.threads.key) {
    this.threads.fill(this.measure, threads);
    this.timeline.period = samplePeriod(this.profile, this.measure);
    this.lanes.show(this.measure);
    this.eventWeight = this.measure.cells.weight.reduce((sum, weight) => sum + weight, 0);
    this.showThreads();
  }

  showThreads() {
    this.lanes.choose(this.threads.key, this.threads.chosen);
    this.timeline.weights = weightOverTime(this.profile, this.choice, null);
    this.markTimeline();
    this.showPhase();
  }

  showPhase() {
    this.selection = select(this.profile, this.choice);
    this.rows = functionRows(this.profile, this.functions, this.selection);
    this.showGraph();
    this.lanes.redraw();
    this.showMatches();
    this.showSubject();
  }

  clearSearch() {
    this.search.value = "";
    this.find();
  }

  find() {
    this.match();
    const { found } = this;
    if (found) this.flame.reveal((frame) => found.frames[frame]);
    this.showMatches();
    this.markTimeline();
  }

  match() {
    const { matches, isBroken } = searchFor(this.search.value, this.profile.frames.slice(1));
    const frames = Uint8Array.from(this.profile.frames, (frame, id) =>
      Number(id > 0 && Boolean(matches?.(frame))),
    );
    this.found = matches && { frames, stacks: this.functions.stacksOf(frames), isBroken };
  }

  showMatches() {
    const { found, selection } = this;
    const rows = this.rows.filter((row) => !found || found.frames[row.frame]);
    let outcome = "";
    if (found) {
      const weight = weightOfStacks(found.stacks, selection);
      outcome = `${counted(rows.length, "function")}, ${percent(weight, selection.whole)}`;
      if (!rows.length) outcome = `no match among ${counted(this.rows.length, "function")}`;
      if (found.isBroken) outcome += " (not a regular expression: searched as text)";
    }
    byId("matches", HTMLElement).textContent = outcome;
    this.table.show(
      rows.filter((row) => isListed(this.profile, row.frame)),
      this.scale,
    );
    this.flame.matches = found?.frames ?? null;
    this.flame.redraw();
  }

  /** @param {Box} box */
  pickBox(box) {
    const name = this.profile.frames[box.frame].name;
    byId("announcement", HTMLElement).textContent = `${name}: ${this.describe(box)}`;
    this.pick(box.frame);
  }

  /** @param {number} frame */
  pick(frame) {
    this.subject = this.flame.subject = frame;
    this.calls = callSpans(this.profile, frame);
    this.subjectLines = linesOfFunction(this.profile, frame);
    this.flame.redraw();
    this.table.reveal(frame);
    this.showSubject();
    this.markTimeline();
  }

  showSubject() {
    const { profile, selection, subject } = this;
    const row = this.rows.find(({ frame }) => frame === subject);
    if (row) {
      const callers = neighbors(this.calls.callers, selection);
      const callees = neighbors(this.calls.callees, selection);
      const lines = hotLines(profile, this.choice, this.subjectLines);
      this.details.show(row, { callers, callees }, lines, this.scale);
    } else if (subject) {
      this.details.clear(`${profile.frames[subject].name} has no samples in this selection.`);
    } else {
      this.details.clear(
        "Choose a function to see its lines, callers and callees, and when it ran.",
      );
    }
  }

  markTimeline() {
    const { profile, subject, timeline } = this;
    let stacks = this.found?.stacks;
    if (!stacks && subject) {
      const frames = new Uint8Array(profile.frames.length).fill(1, subject, subject + 1);
      stacks = this.functions.stacksOf(frames);
    }
    timeline.marked = stacks ? weightOverTime(profile, this.choice, stacks) : null;
    timeline.markColor = this.found ? "found" : "accent";
    timeline.redraw();
    this.lanes.found = this.found?.stacks ?? null;
    this.lanes.redraw();
  }

  /** @param {Box} box */
  amounts({ weight, samples }) {
    const { unit } = this.measure;
    const count = counted(samples, "sample");
    return unit === "samples" ? [count] : [amount(weight, unit), count];
  }

  /** @param {Box} box */
  describe(box) {
    return [percent(box.weight, this.scale.whole), ...this.amounts(box)].join(" · ");
  }

  showStatus() {
    const { root, zoom } = this.flame;
    const phase = this.timeline.describe();
    const sums = this.amounts(root);
    if (root.weight < this.eventWeight) {
      sums.push(`${percent(root.weight, this.eventWeight)} of all ${this.measure.name}`);
    }
    const [resetTime, resetZoom] = ["reset-time", "reset-zoom"].map((id) => byId(id, HTMLElement));
    const isChart = this.view === "chart";
    const ofWhole = !isChart && root.weight === this.eventWeight && this.measure.summary;
    const summary = byId("summary", HTMLElement);
    if (isChart && this.charted) sums.unshift(this.charted);
    summary.textContent = summary.title = ofWhole || sums.join(" · ");
    byId("empty", HTMLElement).hidden = root.weight > 0;
    resetTime.textContent = phase;
    resetTime.hidden = !phase;
    resetZoom.textContent = this.profile.frames[zoom.frame].name;
    resetZoom.hidden = zoom === root;
  }

  /** @param {Box} box */
  tooltipOf(box) {
    const { name, module, inlined } = this.profile.frames[box.frame];
    const lines = [name, this.describe(box), inlined ? `${module}, inlined` : module];
    if (this.view !== "chart") return lines;
    const [from, to] = [box.start, box.start + box.size].map((at) =>
      moment(at, this.profile.time.step),
    );
    return [...lines, `${from} to ${to}`];
  }

  /** @returns {ViewState} */
  get state() {
    return {
      event: this.measure.name,
      threads: this.threads.key,
      lanes: this.lanes.kind.value,
      view: this.view,
      slots: this.timeline.slots,
      zoom: this.flame.wanted,
      subject: this.subject,
      search: this.search.value,
      sort: [this.table.column, this.table.descending],
    };
  }

  /** @param {ViewState} state */
  restore(state) {
    this.events.value = state.event;
    this.search.value = state.search;
    this.lanes.kind.value = state.lanes;
    this.timeline.slots = state.slots;
    this.flame.wanted = state.zoom;
    [this.table.column, this.table.descending] = state.sort;
    this.setView(state.view);
    this.match();
    this.showEvent(state.threads);
    this.pick(state.subject);
    this.flame.layOut();
    this.flame.scrollTo(this.flame.zoom, 2);
    if (this.found) this.flame.reveal((frame) => this.found?.frames[frame]);
  }
}

try {
  new Viewer(await loadProfile(byId("profile", HTMLScriptElement).text));
  document.body.dataset.state = "ready";
} catch (error) {
  showWarnings([`cannot show this report (${error}); it needs a browser from mid-2023 or later`]);
}
