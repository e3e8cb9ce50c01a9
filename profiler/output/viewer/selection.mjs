// The sums over the samples that the switches select. Each costs one pass over typed arrays.

/** @import { Measure, Profile } from "./profile.mjs" */
/** @import { Spans } from "./spans.mjs" */

/**
 * @typedef {object} Choice
 * @property {Measure} measure
 * @property {Uint8Array} threads 1 for each thread that counts.
 * @property {[number, number] | null} slots The first and the last, or null for all the time.
 */

/**
 * @typedef {object} Selection Running sums: a run of stacks weighs the difference of its ends.
 * @property {Float64Array} weightBefore By stack, with one more entry for the end.
 * @property {Float64Array} samplesBefore
 * @property {number} whole All the weight.
 */

/**
 * @typedef {object} FunctionRow
 * @property {number} frame
 * @property {number} self
 * @property {number} total
 * @property {number} samples Its own.
 */

/** @typedef {{frame: number, weight: number}} Neighbor */

/**
 * @param {Profile} profile
 * @param {Choice} choice
 * @returns {Selection}
 */
export function select({ stacks }, { measure, threads, slots }) {
  const { stack, thread, slot, weight, samples } = measure.cells;
  const [first, last] = slots ?? [0, Infinity];
  const count = stacks.node.length;
  const weightBefore = new Float64Array(count + 1);
  const samplesBefore = new Float64Array(count + 1);
  for (let i = 0; i < stack.length; i++) {
    if (threads[thread[i]] && slot[i] >= first && slot[i] <= last) {
      weightBefore[stack[i] + 1] += weight[i];
      samplesBefore[stack[i] + 1] += samples[i];
    }
  }
  for (let at = 0; at < count; at++) {
    weightBefore[at + 1] += weightBefore[at];
    samplesBefore[at + 1] += samplesBefore[at];
  }
  return { weightBefore, samplesBefore, whole: weightBefore[count] };
}

/**
 * As in the text report, a wait also counts as the waiting function's own, and a thread's self
 * is all beneath it.
 * @param {Profile} profile
 * @param {Spans} spans As functionSpans gives them.
 * @param {Selection} selection
 * @returns {FunctionRow[]} The functions that have any weight.
 */
export function functionRows({ tree, stacks, frames }, spans, { weightBefore, samplesBefore }) {
  const [self, samples] = [new Float64Array(frames.length), new Float64Array(frames.length)];
  const total = spans.sum(weightBefore);
  /** @type {(frame: number, from: number, to: number) => void} */
  const credit = (frame, from, to) => {
    self[frame] += weightBefore[to] - weightBefore[from];
    samples[frame] += samplesBefore[to] - samplesBefore[from];
  };
  for (let at = 0; at < stacks.node.length; at++) {
    if (weightBefore[at + 1] === weightBefore[at]) continue;
    const node = stacks.node[at];
    credit(tree.frame[node], at, at + 1);
    if (tree.waiter[node]) credit(tree.waiter[node], at, at + 1);
  }
  for (let root = 1; root < tree.end[0]; root = tree.end[root]) {
    credit(tree.frame[root], stacks.before[root], stacks.before[tree.end[root]]);
  }
  return [...frames.keys()]
    .filter((frame) => total[frame])
    .map((frame) => ({ frame, self: self[frame], total: total[frame], samples: samples[frame] }));
}

/**
 * @param {Profile} profile
 * @param {number} frame
 * @returns {boolean} Whether the table has a row for it.
 */
export function isListed({ frames, by }, frame) {
  const { kind } = frames[frame];
  if (by === "thread" || by === "process" || by === "cpu") return kind === "thread";
  return !["thread", "truncated", "blocked", "preempted"].includes(kind);
}

/**
 * @param {Spans} spans One side of callSpans.
 * @param {Selection} selection
 * @returns {Neighbor[]} Heaviest first.
 */
export function neighbors(spans, { weightBefore }) {
  const weights = spans.sum(weightBefore);
  return [...weights.keys()]
    .filter((frame) => weights[frame])
    .map((frame) => ({ frame, weight: weights[frame] }))
    .sort((a, b) => b.weight - a.weight);
}

/**
 * @param {Uint8Array} stacks 1 for each that counts.
 * @param {Selection} selection
 */
export function weightOfStacks(stacks, { weightBefore }) {
  let weight = 0;
  for (let at = 0; at < stacks.length; at++) {
    if (stacks[at]) weight += weightBefore[at + 1] - weightBefore[at];
  }
  return weight;
}

/**
 * @param {Profile} profile
 * @param {Choice} choice Its slots do not matter.
 * @param {Uint8Array | null} stacks 1 for each that counts, or null for all.
 * @returns {Float64Array} The weight in each slot.
 */
export function weightOverTime(profile, { measure, threads }, stacks) {
  const { stack, thread, slot, weight } = measure.cells;
  const weights = new Float64Array(profile.time.slots);
  for (let i = 0; i < stack.length; i++) {
    if (threads[thread[i]] && (!stacks || stacks[stack[i]])) weights[slot[i]] += weight[i];
  }
  return weights;
}

/**
 * @param {Profile} profile
 * @param {Measure} measure
 * @returns {Float64Array} The weight of each thread.
 */
export function weightOfThreads(profile, { cells }) {
  const weights = new Float64Array(profile.threads.length);
  for (let i = 0; i < cells.thread.length; i++) weights[cells.thread[i]] += cells.weight[i];
  return weights;
}
