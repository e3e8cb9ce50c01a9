// The sums over the samples that the switches select. Each costs one pass over typed arrays.

/** @import { Measure, Profile, Tree } from "./profile.mjs" */

/**
 * @typedef {object} Choice
 * @property {Measure} measure
 * @property {Uint8Array} threads 1 for each thread that counts.
 * @property {[number, number] | null} slots The first and the last, or null for all the time.
 */

/**
 * @typedef {object} Selection Sums for each node of the tree.
 * @property {Float64Array} self
 * @property {Float64Array} total
 * @property {Float64Array} selfSamples
 * @property {Float64Array} totalSamples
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
 * @param {Tree} tree
 * @returns {Selection}
 */
export function emptySelection({ parent }) {
  const column = () => new Float64Array(parent.length);
  return { self: column(), total: column(), selfSamples: column(), totalSamples: column() };
}

/**
 * @param {Tree} tree
 * @param {Choice} choice
 * @param {Selection} sums Overwritten, as new arrays would double the cost of a drag.
 */
export function select({ parent }, { measure, threads, slots }, sums) {
  const { node, thread, slot, weight, samples } = measure.cells;
  const [first, last] = slots ?? [0, Infinity];
  const { self, total, selfSamples, totalSamples } = sums;
  self.fill(0);
  selfSamples.fill(0);
  for (let i = 0; i < node.length; i++) {
    if (threads[thread[i]] && slot[i] >= first && slot[i] <= last) {
      self[node[i]] += weight[i];
      selfSamples[node[i]] += samples[i];
    }
  }

  total.set(self);
  totalSamples.set(selfSamples);
  for (let n = parent.length - 1; n > 0; n--) {
    if (!total[n]) continue;
    total[parent[n]] += total[n];
    totalSamples[parent[n]] += totalSamples[n];
  }
}

/**
 * A recursive function counts once in a stack: its inner calls lie within its outermost one.
 * As in the text report, a wait also counts as the waiting function's own, and a thread's self
 * is all beneath it.
 * @param {Profile} profile
 * @param {Selection} selection
 * @returns {FunctionRow[]} The functions that have any weight.
 */
export function functionRows({ tree, frames }, selection) {
  const column = () => new Float64Array(frames.length);
  const [self, total, samples] = [column(), column(), column()];
  const countedUntil = new Int32Array(frames.length);
  for (let n = 1; n < tree.frame.length; n = selection.total[n] ? n + 1 : tree.end[n]) {
    const frame = tree.frame[n];
    const isThread = tree.parent[n] === 0;
    self[frame] += isThread ? selection.total[n] : selection.self[n];
    samples[frame] += isThread ? selection.totalSamples[n] : selection.selfSamples[n];
    if (tree.waiter[n]) {
      self[tree.waiter[n]] += selection.self[n];
      samples[tree.waiter[n]] += selection.selfSamples[n];
    }
    if (n >= countedUntil[frame]) {
      total[frame] += selection.total[n];
      countedUntil[frame] = tree.end[n];
    }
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
 * The weight of the stacks that hold each call to or from a function, heaviest first.
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {number} subject
 * @param {"callers" | "callees"} side
 * @returns {Neighbor[]}
 */
export function neighbors({ tree, frames }, { total }, subject, side) {
  const weights = new Float64Array(frames.length);
  const countedUntil = new Int32Array(frames.length);
  const wantsCallers = side === "callers";
  for (let n = 1; n < tree.frame.length; n = total[n] ? n + 1 : tree.end[n]) {
    const caller = tree.frame[tree.parent[n]];
    const callee = tree.frame[n];
    const other = wantsCallers ? caller : callee;
    if ((wantsCallers ? callee : caller) === subject && other && n >= countedUntil[other]) {
      weights[other] += total[n];
      countedUntil[other] = tree.end[n];
    }
  }
  return [...frames.keys()]
    .filter((frame) => weights[frame])
    .map((frame) => ({ frame, weight: weights[frame] }))
    .sort((a, b) => b.weight - a.weight);
}

/**
 * @param {Tree} tree
 * @param {Uint8Array} frames 1 for each frame to look for.
 * @returns {Uint8Array} 1 for each node whose stack holds one of them.
 */
export function stacksHolding({ frame, end }, frames) {
  const holds = new Uint8Array(frame.length);
  for (let n = 1; n < frame.length; n = holds[n] ? end[n] : n + 1) {
    if (frames[frame[n]]) holds.fill(1, n, end[n]);
  }
  return holds;
}

/**
 * @param {Profile} profile
 * @param {Choice} choice Its slots do not matter.
 * @param {Uint8Array | null} nodes The stacks that count, or null for all.
 * @returns {Float64Array} The weight in each slot.
 */
export function weightOverTime(profile, { measure, threads }, nodes) {
  const { node, thread, slot, weight } = measure.cells;
  const weights = new Float64Array(profile.time.slots);
  for (let i = 0; i < node.length; i++) {
    if (threads[thread[i]] && (!nodes || nodes[node[i]])) weights[slot[i]] += weight[i];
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
