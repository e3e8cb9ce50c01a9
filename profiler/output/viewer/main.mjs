// Holds what the user has chosen, and keeps the parts of the page in step with it.

import { rootBox } from "./boxes.mjs";
import { FlameGraph } from "./flame.mjs";
import { ThreadMenu, showFacts, showLegend, showWarnings } from "./header.mjs";
import { byId, element, oncePerPaint } from "./page.mjs";
import { loadProfile } from "./profile.mjs";
import {
  functionRows,
  isListed,
  neighbors,
  select,
  weightOfStacks,
  weightOverTime,
} from "./selection.mjs";
import { callSpans, functionSpans } from "./spans.mjs";
import { Details, FunctionTable } from "./table.mjs";
import { Timeline } from "./timeline.mjs";
import { amount, counted, percent } from "./words.mjs";

/** @import { Box } from "./boxes.mjs" */
/** @import { Profile } from "./profile.mjs" */
/** @import { FunctionRow } from "./selection.mjs" */

class Viewer {
  events = byId("event", HTMLSelectElement);
  search = byId("search", HTMLInputElement);
  invert = byId("invert", HTMLButtonElement);
  help = byId("help", HTMLDialogElement);
  inverted = false;
  /** Of every thread, over all the time. */
  eventWeight = 0;
  /** The function whose callers and callees are shown, or 0. */
  subject = 0;
  /** @type {FunctionRow[]} */
  rows = [];
  /** @type {{frames: Uint8Array, stacks: Uint8Array, isLiteral: boolean} | null} */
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
    this.details = new Details(profile.frames, pick);
    this.timeline = new Timeline(profile.time, oncePerPaint(() => this.showPhase()));
    this.flame = new FlameGraph(profile.frames, {
      picked: (box) => this.pickBox(box),
      zoomed: () => this.showStatus(),
      hovered: (box, pointer) => this.showTooltip(box, pointer),
    });
    this.functions = functionSpans(profile);
    this.calls = callSpans(profile, 0);
    this.threads.fill(this.measure);
    this.selection = select(profile, this.choice);
    this.listen();
    this.showEvent();
    this.pick(this.table.rows[0]?.frame ?? 0);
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
      ["invert", "click", () => this.toggleInversion()],
      ["theme", "click", () => this.setTheme(!this.flame.dark)],
      ["show-help", "click", () => this.help.showModal()],
      ["reset-zoom", "click", () => this.flame.show(this.flame.root, false)],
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
      i: () => this.toggleInversion(),
      e: () => this.nextEvent(),
      d: () => this.setTheme(!this.flame.dark),
      t: () => this.threads.menu.focus(),
      l: () => this.timeline.canvas.focus(),
      g: focusFlame,
      f: () => this.table.body.focus({ preventScroll: true }),
      Escape: () => this.stepBack(),
    };
    const action = (event.target === this.search ? whileTyping : elsewhere)[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  stepBack() {
    if (this.flame.zoom.depth) this.flame.show(this.flame.root, false);
    else if (this.subject) this.pick(0);
    else if (this.found) this.clearSearch();
    else this.timeline.choose(null);
  }

  /** @param {boolean} dark */
  setTheme(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    showLegend(this.profile, dark);
    this.flame.setTheme(dark);
    this.timeline.redraw();
  }

  nextEvent() {
    this.events.selectedIndex = (this.events.selectedIndex + 1) % this.events.length;
    this.showEvent();
  }

  toggleInversion() {
    this.inverted = !this.inverted;
    this.invert.setAttribute("aria-pressed", String(this.inverted));
    this.flame.show(rootBox(this.profile, this.selection, this.inverted), false);
  }

  showEvent() {
    this.threads.fill(this.measure);
    this.eventWeight = this.measure.cells.weight.reduce((sum, weight) => sum + weight, 0);
    this.showThreads();
  }

  showThreads() {
    this.timeline.weights = weightOverTime(this.profile, this.choice, null);
    this.markTimeline();
    this.showPhase();
  }

  showPhase() {
    this.selection = select(this.profile, this.choice);
    this.rows = functionRows(this.profile, this.functions, this.selection);
    this.flame.show(rootBox(this.profile, this.selection, this.inverted), true);
    this.showMatches();
    this.showSubject();
  }

  clearSearch() {
    this.search.value = "";
    this.find();
  }

  /** A name such as `operator()` is seldom meant as a pattern, so the plain text matches too. */
  find() {
    const text = this.search.value;
    const plain = text.toLowerCase();
    const pattern = compile(text);
    const frames = Uint8Array.from(this.profile.frames, ({ name }, frame) =>
      Number(frame > 0 && (name.toLowerCase().includes(plain) || Boolean(pattern?.test(name)))),
    );
    const stacks = this.functions.stacksOf(frames);
    this.found = text ? { frames, stacks, isLiteral: !pattern } : null;
    if (text) this.flame.reveal((frame) => frames[frame]);
    this.showMatches();
    this.markTimeline();
  }

  showMatches() {
    const { found, selection } = this;
    const rows = this.rows.filter((row) => !found || found.frames[row.frame]);
    let outcome = "";
    if (found) {
      const weight = weightOfStacks(found.stacks, selection);
      outcome = `${counted(rows.length, "function")}, ${percent(weight, selection.whole)}`;
      if (!rows.length) outcome = `no match among ${counted(this.rows.length, "function")}`;
      if (found.isLiteral) outcome += " (not a regular expression: searched as text)";
    }
    byId("matches", HTMLElement).textContent = outcome;
    this.table.show(rows.filter((row) => isListed(this.profile, row.frame)), this.scale);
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
      this.details.show(row, { callers, callees }, this.scale);
    } else if (subject) {
      this.details.clear(`${profile.frames[subject].name} has no samples in this selection.`);
    } else {
      this.details.clear("Choose a function to see its callers and callees, and when it ran.");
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
    const ofWhole = root.weight === this.eventWeight && this.measure.summary;
    byId("summary", HTMLElement).textContent = ofWhole || sums.join(" · ");
    byId("empty", HTMLElement).hidden = root.weight > 0;
    resetTime.textContent = phase;
    resetTime.hidden = !phase;
    resetZoom.textContent = this.profile.frames[zoom.frame].name;
    resetZoom.hidden = zoom === root;
  }

  /**
   * @param {Box | null} box
   * @param {MouseEvent} pointer
   */
  showTooltip(box, { clientX, clientY }) {
    const tooltip = byId("tooltip", HTMLElement);
    tooltip.hidden = !box;
    if (!box) return;
    const { name, module, inlined } = this.profile.frames[box.frame];
    tooltip.replaceChildren(
      element("b", "", name),
      element("span", "", this.describe(box)),
      element("i", "", inlined ? `${module}, inlined` : module),
    );
    const left = Math.max(0, Math.min(clientX + 14, innerWidth - tooltip.offsetWidth - 8));
    tooltip.style.transform = `translate(${left}px, ${clientY + 18}px)`;
  }
}

/** @param {string} text */
function compile(text) {
  try {
    return new RegExp(text, "i");
  } catch {
    return null;
  }
}

try {
  new Viewer(await loadProfile(byId("profile", HTMLScriptElement).text));
  document.body.dataset.state = "ready";
} catch (error) {
  showWarnings([`cannot show this report (${error}); it needs a browser from mid-2023 or later`]);
}
