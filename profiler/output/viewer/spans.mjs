// The stacks that hold a function, or a call, lie in a few runs of the tree's order. They are found
// once, so that a new selection costs a subtraction for each run and no walk of the tree.

/** @import { Profile } from "./profile.mjs" */

export class Spans {
  /** @type {number[]} */
  frame = [];
  /** @type {number[]} The first stack of each. */
  from = [];
  /** @type {number[]} The stack after its last. */
  to = [];

  /** @param {Profile} profile */
  constructor({ frames, tree, stacks }) {
    this.end = tree.end;
    this.before = stacks.before;
    this.latest = new Int32Array(frames.length).fill(-1);
  }

  /**
   * Credits a node's stacks to a frame. Nodes come in ascending order. One that lies within an
   * earlier one adds nothing, so recursion counts once.
   * @param {number} frame
   * @param {number} node
   */
  add(frame, node) {
    const from = this.before[node];
    const to = this.before[this.end[node]];
    const latest = this.latest[frame];
    if (latest >= 0 && this.to[latest] >= from) {
      this.to[latest] = Math.max(this.to[latest], to);
    } else {
      this.latest[frame] = this.frame.push(frame) - 1;
      this.from.push(from);
      this.to.push(to);
    }
  }

  /**
   * @param {Float64Array} sumBefore For each stack, the sum of those before it.
   * @returns {Float64Array} The sum for each frame.
   */
  sum(sumBefore) {
    const { frame, from, to } = this;
    const sums = new Float64Array(this.latest.length);
    for (let i = 0; i < frame.length; i++) sums[frame[i]] += sumBefore[to[i]] - sumBefore[from[i]];
    return sums;
  }

  /**
   * @param {Uint8Array} frames 1 for each frame to look for.
   * @returns {Uint8Array} 1 for each stack that is credited to one of them.
   */
  stacksOf(frames) {
    const { frame, from, to } = this;
    const marks = new Uint8Array(this.before[this.before.length - 1]);
    for (let i = 0; i < frame.length; i++) if (frames[frame[i]]) marks.fill(1, from[i], to[i]);
    return marks;
  }
}

/**
 * @param {Profile} profile
 * @returns {Spans} The stacks that hold each function.
 */
export function functionSpans(profile) {
  const { frame } = profile.tree;
  const spans = new Spans(profile);
  for (let n = 1; n < frame.length; n++) spans.add(frame[n], n);
  return spans;
}

/**
 * @param {Profile} profile
 * @param {number} subject A frame, or 0 for none.
 * @returns {Record<"callers" | "callees", Spans>} The stacks that hold each call to or from it.
 */
export function callSpans(profile, subject) {
  const { frame, parent } = profile.tree;
  const [callers, callees] = [new Spans(profile), new Spans(profile)];
  for (let n = 1; subject && n < frame.length; n++) {
    const caller = frame[parent[n]];
    if (frame[n] === subject && caller) callers.add(caller, n);
    if (caller === subject) callees.add(frame[n], n);
  }
  return { callers, callees };
}
