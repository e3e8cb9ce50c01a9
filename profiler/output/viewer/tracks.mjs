// Each thread's cells in the order of time, for the lanes and the stack chart.

import { countingOrder, kindOfStack } from "./profile.mjs";

/** @import { Measure, Profile } from "./profile.mjs" */

/** @type {WeakMap<Measure, Int32Array[]>} */
const knownTracks = new WeakMap();

/**
 * Cells of one slot stay in the order in which they were first sampled.
 * @param {Profile} profile
 * @param {Measure} measure
 * @returns {Int32Array[]} For each entry of the profile's threads, the indexes of its cells.
 */
export function tracksOf(profile, measure) {
  let tracks = knownTracks.get(measure);
  if (!tracks) {
    const { thread, slot } = measure.cells;
    const counts = new Int32Array(profile.threads.length);
    for (let i = 0; i < thread.length; i++) counts[thread[i]]++;
    tracks = Array.from(counts, (count) => new Int32Array(count));
    counts.fill(0);
    for (const i of countingOrder(slot, profile.time.slots)) {
      tracks[thread[i]][counts[thread[i]]++] = i;
    }
    knownTracks.set(measure, tracks);
  }
  return tracks;
}

/** @param {Measure} measure */
export function measuresTime(measure) {
  return measure.unit === "nanoseconds";
}

/**
 * @param {Profile} profile
 * @param {Measure} measure
 * @returns {number} The mean time that a sample of running code stands for, or 0.
 */
export function samplePeriod(profile, measure) {
  const { stack, weight, samples } = measure.cells;
  let [time, count] = [0, 0];
  for (let i = 0; measuresTime(measure) && i < stack.length; i++) {
    const kind = kindOfStack(profile, stack[i]);
    if (kind === "blocked" || kind === "preempted") continue;
    time += weight[i];
    count += samples[i];
  }
  return count && time / count;
}
