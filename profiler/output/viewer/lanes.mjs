// A lane for each thread or process under the timeline: when it ran, waited for a CPU or was
// blocked. Only the lanes in sight are added up and drawn.

import { groupThreads } from "./header.mjs";
import {
  beginDrawing,
  byId,
  clamp,
  element,
  oncePerPaint,
  showTooltip,
  themeColor,
} from "./page.mjs";
import { kindOfStack } from "./profile.mjs";
import { measuresTime, samplePeriod, tracksOf } from "./tracks.mjs";
import { amount, moment } from "./words.mjs";

/** @import { Group } from "./header.mjs" */
/** @import { Life, Measure, Profile } from "./profile.mjs" */
/** @import { Timeline } from "./timeline.mjs" */

const LANE_HEIGHT = 16;
const MAX_SHOWN_ARGUMENTS = 1000;
/** From the bottom of a lane up. Where they do not all fit, as in a process, the first win. */
const STATES = ["running", "preempted", "blocked"];

export class Lanes {
  scroller = byId("lanes", HTMLElement);
  canvas = byId("lane-canvas", HTMLCanvasElement);
  spacer = byId("lane-spacer", HTMLElement);
  kind = byId("lane-kind", HTMLSelectElement);
  /** @type {Group[]} */
  lanes = [];
  /** The key of the chosen threads. */
  key = "";
  /** @type {Uint8Array} 1 for each chosen thread. */
  chosen = new Uint8Array(0);
  /** @type {Uint8Array | null} The stacks that the search found. */
  found = null;
  period = 0;
  /** @type {{barSlots: number, weight: number} | null} The heaviest bar of all the lanes. */
  peak = null;
  /** @type {WeakMap<Group, {found: Uint8Array | null, barSlots: number, bars: Float64Array[]}>} */
  known = new WeakMap();
  redraw = oncePerPaint(() => this.draw());

  /**
   * @param {Profile} profile
   * @param {Timeline} timeline
   * @param {(key: string) => void} picked
   */
  constructor(profile, timeline, picked) {
    this.profile = profile;
    this.timeline = timeline;
    this.picked = picked;
    this.measure = profile.measures[0];
    this.stateOfStack = Uint8Array.from(profile.stacks.node, (_, stack) =>
      Math.max(0, STATES.indexOf(kindOfStack(profile, stack))),
    );
    new ResizeObserver(this.redraw).observe(this.scroller);
    this.scroller.addEventListener("scroll", this.redraw);
    this.scroller.addEventListener("keydown", (event) => this.handleKey(event));
    this.kind.addEventListener("change", () => this.arrange());
    this.canvas.addEventListener("mousemove", (event) => showTooltip(this.describe(event), event));
    this.canvas.addEventListener("mouseleave", (event) => showTooltip(null, event));
    timeline.takeDrags(this.canvas, (event) => {
      const lane = this.laneUnder(event);
      if (lane) picked(lane.key === this.key ? "" : lane.key);
    });
  }

  /** @param {Measure} measure It gives way to wall-clock time, which has all the states. */
  show(measure) {
    this.measure = this.profile.measures.find(({ name }) => name === "wall-clock") ?? measure;
    this.period = samplePeriod(this.profile, this.measure);
    this.arrange();
  }

  /** @param {number} state */
  nameOf(state) {
    return state || measuresTime(this.measure) ? STATES[state] : this.measure.name;
  }

  arrange() {
    const { profile, measure, stateOfStack } = this;
    const { stack, thread, weight } = measure.cells;
    const kind = this.kind.value;
    const tracks = tracksOf(profile, measure);
    const running = new Float64Array(profile.threads.length);
    const isPresent = STATES.map(() => false);
    for (let i = 0; i < stack.length; i++) {
      isPresent[stateOfStack[stack[i]]] = true;
      if (!stateOfStack[stack[i]]) running[thread[i]] += weight[i];
    }
    const busy = (/** @type {Group} */ { members }) =>
      members.reduce((sum, id) => sum + running[id], 0);
    const first = (/** @type {Group} */ { members }) => profile.threads[members[0]];
    const groups =
      kind === "none" ? [] : groupThreads(profile, kind === "process" ? kind : "thread");
    this.lanes = groups.filter(({ members }) => members.some((id) => tracks[id].length));
    this.lanes.sort((a, b) => first(a).pid - first(b).pid || first(a).tid - first(b).tid);
    if (kind === "busiest") this.lanes.sort((a, b) => busy(b) - busy(a));

    const states = [...STATES.keys()].filter((state) => isPresent[state] && this.lanes.length);
    byId("lane-legend", HTMLElement).replaceChildren(
      ...states.map((state) => {
        const swatch = element("i", "");
        swatch.style.background = `var(--${STATES[state]})`;
        return element("span", "", swatch, this.nameOf(state));
      }),
    );
    this.peak = null;
    this.scroller.hidden = !this.lanes.length;
    this.spacer.style.height = `${this.lanes.length * LANE_HEIGHT}px`;
    this.redraw();
  }

  /**
   * @param {string} key
   * @param {Uint8Array} chosen
   */
  choose(key, chosen) {
    const top = this.lanes.findIndex((lane) => lane.key === key) * LANE_HEIGHT;
    const { scrollTop, clientHeight } = this.scroller;
    this.key = key;
    this.chosen = chosen;
    if (top >= 0) this.scroller.scrollTop = clamp(scrollTop, top + LANE_HEIGHT - clientHeight, top);
    this.redraw();
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const at = this.lanes.findIndex((lane) => lane.key === this.key);
    this.picked(this.lanes[Math.min(at + step, this.lanes.length - 1)]?.key ?? "");
  }

  /**
   * @param {MouseEvent} pointer
   * @returns {Group | undefined}
   */
  laneUnder({ offsetY }) {
    return this.lanes[Math.floor((offsetY + this.scroller.scrollTop) / LANE_HEIGHT)];
  }

  /**
   * @param {MouseEvent} pointer
   * @returns {string[] | null} The lane's sums over the phase.
   */
  describe(pointer) {
    const lane = this.laneUnder(pointer);
    if (!lane) return null;
    const { stack, slot, weight } = this.measure.cells;
    const [first, last] = this.timeline.slots ?? [0, Infinity];
    const tracks = tracksOf(this.profile, this.measure);
    const sums = STATES.map(() => 0);
    for (const id of lane.members) {
      for (const i of tracks[id]) {
        if (slot[i] >= first && slot[i] <= last) sums[this.stateOfStack[stack[i]]] += weight[i];
      }
    }
    const parts = sums.flatMap((sum, state) =>
      sum ? [`${this.nameOf(state)} ${amount(sum, this.measure.unit)}`] : [],
    );
    const lines = [lane.label, parts.join(" · ") || "no samples", this.timeline.describe()];
    const life = this.lifeOf(lane);
    if (!life) return lines;
    const at = (/** @type {number} */ seconds) => moment(seconds * 1e9, 1e6);
    const start = life.start === null ? "before the recording" : `at ${at(life.start)}`;
    const end = life.end === null ? "outlived the recording" : `ended at ${at(life.end)}`;
    const cut = life.arguments.length > MAX_SHOWN_ARGUMENTS ? "…" : "";
    const command = life.arguments.slice(0, MAX_SHOWN_ARGUMENTS) + cut;
    return [...lines, `The process started ${start} and ${end}`, ...(command ? [command] : [])];
  }

  /**
   * @param {Group} lane
   * @returns {Life | undefined} Its process's last program, from the start of the first.
   */
  lifeOf({ members }) {
    const lives = members.flatMap((id) => this.profile.threads[id].life ?? []);
    return lives.length ? { ...lives[lives.length - 1], start: lives[0].start } : undefined;
  }

  /**
   * @param {Group} lane
   * @param {number} barSlots
   * @returns {Float64Array[]} The weight in each bar: by state, and last what the search found.
   */
  barsOf(lane, barSlots) {
    const { found, stateOfStack } = this;
    const known = this.known.get(lane);
    if (known?.found === found && known.barSlots === barSlots) return known.bars;

    const { stack, slot, weight } = this.measure.cells;
    const count = Math.ceil(this.profile.time.slots / barSlots);
    const bars = [...STATES, "found"].map(() => new Float64Array(count));
    const tracks = tracksOf(this.profile, this.measure);
    for (const id of lane.members) {
      for (const i of tracks[id]) {
        const bar = Math.floor(slot[i] / barSlots);
        bars[stateOfStack[stack[i]]][bar] += weight[i];
        if (found?.[stack[i]]) bars[STATES.length][bar] += weight[i];
      }
    }
    this.known.set(lane, { found, barSlots, bars });
    return bars;
  }

  /**
   * @param {CanvasRenderingContext2D} context With its origin at the lane's top left.
   * @param {Float64Array[]} bars
   * @param {number} full The weight that fills a bar.
   * @param {number} barWidth
   * @param {string[]} colors
   */
  drawLane(context, bars, full, barWidth, colors) {
    const room = LANE_HEIGHT - 3;
    const count = bars[0].length;
    const filled = new Float64Array(count);
    for (const [state, weights] of bars.entries()) {
      const isFound = state === STATES.length;
      if (isFound) filled.fill(0);
      context.fillStyle = colors[state];
      // A sample lies in one bar, though its time may reach into the next. Equal bars are joined.
      let [carried, left, base, size] = [0, 0, 0, 0];
      for (let bar = 0; bar <= count; bar++) {
        const weight = bar < count ? weights[bar] + carried : 0;
        const below = filled[bar] ?? 0;
        const pixels = Math.min(room - below, Math.ceil((room * weight) / full - 0.01));
        if (!state) carried = clamp(weight - full, 0, this.period);
        filled[bar] = below + pixels;
        if (below === base && pixels === size) continue;
        const x = Math.round(bar * barWidth);
        if (size > 0) context.fillRect(left, LANE_HEIGHT - 1 - base - size, x - left || 1, size);
        [left, base, size] = [x, below, pixels];
      }
    }
  }

  /** @param {number} barSlots For an event that is not time, the heaviest bar is full. */
  fullBar(barSlots) {
    if (measuresTime(this.measure)) return barSlots * this.profile.time.step;
    if (this.peak?.barSlots !== barSlots) {
      const peaks = this.lanes.map((lane) => Math.max(...this.barsOf(lane, barSlots)[0]));
      this.peak = { barSlots, weight: peaks.reduce((most, peak) => Math.max(most, peak), 1) };
    }
    return this.peak.weight;
  }

  draw() {
    const { scrollTop, clientHeight } = this.scroller;
    this.canvas.style.height = `${Math.min(clientHeight, this.lanes.length * LANE_HEIGHT)}px`;
    const { context, height } = beginDrawing(this.canvas);
    const plot = this.timeline.canvas.getBoundingClientRect();
    const gutter = plot.left - this.canvas.getBoundingClientRect().left;
    const { barSlots } = this.timeline;
    const barWidth = (plot.width * barSlots) / this.profile.time.slots;
    const full = this.fullBar(barSlots);
    const colors = [...STATES, "found"].map(themeColor);
    const [text, page, chosen] = ["text", "page", "chosen"].map(themeColor);
    const letters = Math.floor((gutter - 8) / context.measureText("n").width);
    const first = Math.floor(scrollTop / LANE_HEIGHT);
    const { start, step, slots } = this.profile.time;
    const xOf = (/** @type {number | null | undefined} */ seconds) =>
      seconds ? (plot.width * (seconds * 1e9 - start)) / (step * slots) : null;

    for (const [i, lane] of this.lanes.slice(first, first + height / LANE_HEIGHT + 2).entries()) {
      const isChosen = lane.members.some((id) => this.chosen[id]);
      const { label } = lane;
      context.save();
      context.translate(gutter, (first + i) * LANE_HEIGHT - scrollTop);
      context.globalAlpha = isChosen ? 1 : 0.45;
      context.fillStyle = chosen;
      if (this.key && isChosen) context.fillRect(-gutter, 1, gutter - 2, LANE_HEIGHT - 1);
      context.fillStyle = text;
      const fitted =
        label.length > letters ? `${label.slice(0, letters - 9)}…${label.slice(-8)}` : label;
      context.fillText(fitted, 2 - gutter, LANE_HEIGHT / 2 + 1, gutter - 8);
      context.beginPath();
      context.rect(0, 2, plot.width, LANE_HEIGHT - 3);
      context.clip();
      context.fillStyle = page;
      const life = this.lifeOf(lane);
      const [left, right] = [xOf(life?.start) ?? 0, xOf(life?.end) ?? plot.width];
      context.fillRect(left, 0, right - left, LANE_HEIGHT);
      this.drawLane(context, this.barsOf(lane, barSlots), full, barWidth, colors);
      context.restore();
    }
    context.translate(gutter, 0);
    this.timeline.drawOverlay(context, height);
  }
}
