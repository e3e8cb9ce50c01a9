// The boxes of a stack chart: one thread's stacks in the order of time, neighbours merged.

import { Box } from "./boxes.mjs";
import { measuresTime, tracksOf } from "./tracks.mjs";

/** @import { Group } from "./header.mjs" */
/** @import { Profile, Tree } from "./profile.mjs" */
/** @import { Choice } from "./selection.mjs" */

/** Timers jitter, so a sample reaches to the next if that comes within this many periods. */
const LONGEST_REACH = 1.5;
/** As shares of the chart. A thread that runs in short bursts would otherwise be hairs or nothing. */
const WIDEST_BRIDGED_GAP = 0.01;
const NARROWEST_SAMPLE = 0.001;

/**
 * @typedef {object} Run A thread's cells, laid along the time axis.
 * @property {Tree} tree
 * @property {Int32Array} node
 * @property {Float64Array} begin
 * @property {Float64Array} end
 * @property {Float64Array} weightBefore
 * @property {Float64Array} samplesBefore
 */

export class ChartBox extends Box {
  /**
   * @param {Box | null} parent
   * @param {Run} run
   * @param {number} node
   * @param {number} from Its cells start here,
   * @param {number} to and end before this.
   */
  constructor(parent, run, node, from, to) {
    super(parent, run.tree.frame[node]);
    this.run = run;
    this.node = node;
    this.from = from;
    this.to = to;
    this.start = run.begin[from];
    this.end = run.end[to - 1];
    this.weight = run.weightBefore[to] - run.weightBefore[from];
    this.samples = run.samplesBefore[to] - run.samplesBefore[from];
  }

  get size() {
    return this.end - this.start;
  }

  get place() {
    return { ...super.place, time: this.parent && Math.floor(this.start + this.size / 2) };
  }

  /** @param {number | null} time */
  covers(time) {
    return time !== null && time >= this.start && time < this.end;
  }

  /** @param {Box[]} children Their time has placed them. */
  arrange(children) {
    return children;
  }

  expand() {
    const { run, to } = this;
    const { tree, node, begin, end } = run;
    /** @type {Box[]} */
    const children = [];
    for (let i = this.from; i < to;) {
      const from = i++;
      let child = node[from];
      if (child === this.node) continue;
      while (tree.parent[child] !== this.node) child = tree.parent[child];
      while (i < to && node[i] >= child && node[i] < tree.end[child] && begin[i] <= end[i - 1]) i++;
      children.push(new ChartBox(this, run, child, from, i));
    }
    return children;
  }
}

/**
 * The cells of a slot share it by weight. A sample that stands for more time than a slot reaches
 * over the empty slots after it.
 * @param {Profile} profile
 * @param {Choice} choice
 * @param {number[]} cells In the order of time.
 * @param {[number, number]} span The chart's start and end.
 * @returns {Run}
 */
function layOutRun({ tree, stacks, time }, { measure }, cells, [opening, limit]) {
  const { stack, slot, weight, samples } = measure.cells;
  const column = () => new Float64Array(cells.length + 1);
  const [begin, end, weightBefore, samplesBefore] = [column(), column(), column(), column()];
  const startOf = (/** @type {number} */ i) => time.start + slot[cells[i]] * time.step;
  for (const [i, cell] of cells.entries()) {
    weightBefore[i + 1] = weightBefore[i] + weight[cell];
    samplesBefore[i + 1] = samplesBefore[i] + samples[cell];
  }
  const gaps = cells
    .slice(1)
    .map((_, i) => startOf(i + 1) - startOf(i))
    .filter(Boolean);
  const usualGap = Float64Array.from(gaps).sort()[gaps.length >> 1] ?? 0;
  for (let from = 0, to = 0; from < cells.length; from = to) {
    while (to < cells.length && slot[cells[to]] === slot[cells[from]]) to++;
    const sum = weightBefore[to] - weightBefore[from];
    const start = startOf(from);
    const room = (to < cells.length ? startOf(to) : limit) - start;
    const period = measuresTime(measure) ? sum : usualGap;
    const reach = Math.max(
      period * LONGEST_REACH + time.step,
      (limit - opening) * WIDEST_BRIDGED_GAP,
    );
    const least = Math.max(time.step, (limit - opening) * NARROWEST_SAMPLE);
    const size = room <= reach ? room : Math.max(period, least);
    for (let i = from; i < to; i++) {
      begin[i] = i > from ? end[i - 1] : start;
      end[i] = start + size * ((weightBefore[i + 1] - weightBefore[from]) / sum);
    }
  }
  const node = Int32Array.from(cells, (cell) => stacks.node[stack[cell]]);
  return { tree, node, begin, end, weightBefore, samplesBefore };
}

/**
 * @param {Profile} profile
 * @param {Choice} choice
 * @param {Group[]} threads
 * @returns {{root: Box, thread?: Group, others: number}} The chart of the busiest chosen thread.
 */
export function chartOf(profile, choice, threads) {
  const { start, step, slots } = profile.time;
  const { thread: threadOf, slot, weight, samples } = choice.measure.cells;
  const [first, last] = choice.slots ?? [0, slots - 1];
  const isChosen = (/** @type {number} */ i) =>
    weight[i] > 0 && choice.threads[threadOf[i]] && slot[i] >= first && slot[i] <= last;
  // By samples, as in wall-clock time a sleeping thread weighs as much as a busy one.
  const activity = new Float64Array(profile.threads.length);
  for (let i = 0; i < slot.length; i++) {
    if (isChosen(i)) activity[threadOf[i]] += samples[i] || 1e-6;
  }
  const active = threads
    .map((group) => ({ group, sum: group.members.reduce((sum, id) => sum + activity[id], 0) }))
    .filter(({ sum }) => sum)
    .sort((a, b) => b.sum - a.sum);
  const thread = active[0]?.group;
  if (!thread) return { root: new Box(null, 0), others: 0 };

  const tracks = tracksOf(profile, choice.measure);
  const cells = thread.members.flatMap((id) => [...tracks[id].filter(isChosen)]);
  cells.sort((a, b) => slot[a] - slot[b]);
  const [opening, limit] = [first, last + 1].map((at) => start + at * step);
  const run = layOutRun(profile, choice, cells, [opening, limit]);
  const root = new ChartBox(null, run, 0, 0, cells.length);
  root.start = opening;
  root.end = limit;
  return { root, thread, others: active.length - 1 };
}
