// The boxes of a flame graph. A box's children are worked out when it is first wide enough to show
// them, so the cost follows the pixels on the screen, not the stacks in the profile.

/** @import { Profile, Tree } from "./profile.mjs" */
/** @import { Selection } from "./selection.mjs" */

/**
 * @typedef {object} Place Finds a box again under another selection.
 * @property {number[]} frames From the root down.
 * @property {number | null} time In a stack chart, a moment within it.
 */

export class Box {
  /** @type {Box[] | null} */
  #children = null;

  /**
   * @param {Box | null} parent
   * @param {number} frame
   */
  constructor(parent, frame) {
    this.parent = parent;
    this.frame = frame;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** The weight to its left. */
    this.start = 0;
    this.weight = 0;
    this.samples = 0;
  }

  /** @returns {Box[]} From left to right. */
  get children() {
    return (this.#children ??= this.arrange(this.expand()));
  }

  /** @param {Box[]} children */
  arrange(children) {
    let { start } = this;
    for (const child of children) {
      child.start = start;
      start += child.weight;
    }
    return children;
  }

  /** @returns {Box[]} */
  expand() {
    return [];
  }

  /** @returns {Box[]} From the root down to this box. */
  get path() {
    const path = [];
    for (let box = /** @type {Box | null} */ (this); box; box = box.parent) path.push(box);
    return path.reverse();
  }

  /** Its width, in the unit of `start`. */
  get size() {
    return this.weight;
  }

  /** @returns {Place} */
  get place() {
    return { frames: this.path.slice(1).map((box) => box.frame), time: null };
  }

  /**
   * @param {Place} place
   * @returns {Box} The box under this root that follows it furthest.
   */
  follow({ frames, time }) {
    /** @type {Box} */
    let box = this;
    for (const frame of frames) {
      const next = box.children.find((child) => child.frame === frame && child.covers(time));
      if (!next) break;
      box = next;
    }
    return box;
  }

  /** @type {(time: number | null) => boolean} */
  covers() {
    return true;
  }
}

/** Its children are the functions it calls. */
class CalleeBox extends Box {
  /**
   * @param {Box | null} parent
   * @param {Profile} profile
   * @param {Selection} selection
   * @param {number} node
   */
  constructor(parent, profile, selection, node) {
    const { tree, stacks } = profile;
    const from = stacks.before[node];
    const to = stacks.before[tree.end[node]];
    super(parent, tree.frame[node]);
    this.profile = profile;
    this.selection = selection;
    this.node = node;
    this.weight = selection.weightBefore[to] - selection.weightBefore[from];
    this.samples = selection.samplesBefore[to] - selection.samplesBefore[from];
  }

  expand() {
    const { profile, selection, node } = this;
    const { end } = profile.tree;
    /** @type {Box[]} */
    const children = [];
    for (let child = node + 1; child < end[node]; child = end[child]) {
      const box = new CalleeBox(this, profile, selection, child);
      if (box.weight) children.push(box);
    }
    return children;
  }
}

/**
 * @typedef {object} Climb The selected stacks, which an inverted graph reads from the inside out.
 * @property {Tree} tree
 * @property {Selection} selection
 * @property {Int32Array} stack Each box has a run of these, and sorts it among its children.
 * @property {Int32Array} node Beside each, the node that it has reached.
 * @property {Record<"stack" | "node" | "frame", Int32Array>} unsorted Room for that sort.
 * @property {Int32Array} counts By frame; all 0 between sorts.
 */

/** Its children are the functions that call it. */
class CallerBox extends Box {
  /**
   * @param {Box | null} parent
   * @param {number} frame
   * @param {Climb} climb
   * @param {number} from Its run of stacks starts here,
   * @param {number} to and ends before this.
   */
  constructor(parent, frame, climb, from, to) {
    const { weightBefore, samplesBefore } = climb.selection;
    let [weight, samples] = [0, 0];
    for (let i = from; i < to; i++) {
      const stack = climb.stack[i];
      weight += weightBefore[stack + 1] - weightBefore[stack];
      samples += samplesBefore[stack + 1] - samplesBefore[stack];
    }
    super(parent, frame);
    this.climb = climb;
    this.from = from;
    this.to = to;
    this.weight = weight;
    this.samples = samples;
  }

  /** A counting sort by the next frame. Frame 0 takes the stacks that have ended. */
  expand() {
    const { climb, from, to } = this;
    const { tree, stack, node, unsorted, counts } = climb;
    for (let i = from; i < to; i++) {
      unsorted.stack[i] = stack[i];
      unsorted.node[i] = tree.parent[node[i]];
      unsorted.frame[i] = tree.frame[node[i]];
    }
    const frames = [];
    for (let i = from; i < to; i++) if (!counts[unsorted.frame[i]]++) frames.push(unsorted.frame[i]);
    frames.sort((a, b) => a - b);

    const starts = [from];
    for (const [i, frame] of frames.entries()) {
      starts.push(starts[i] + counts[frame]);
      counts[frame] = starts[i];
    }
    for (let i = from; i < to; i++) {
      const place = counts[unsorted.frame[i]]++;
      stack[place] = unsorted.stack[i];
      node[place] = unsorted.node[i];
    }
    for (const frame of frames) counts[frame] = 0;
    return frames
      .map((frame, i) => new CallerBox(this, frame, climb, starts[i], starts[i + 1]))
      .filter((box) => box.frame);
  }
}

/**
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {boolean} inverted
 * @returns {Box}
 */
export function rootBox(profile, selection, inverted) {
  if (!inverted) return new CalleeBox(null, profile, selection, 0);

  const { tree, stacks, frames } = profile;
  const column = () => new Int32Array(stacks.node.length);
  const [stack, node] = [column(), column()];
  let count = 0;
  for (let at = 0; at < stacks.node.length; at++) {
    if (selection.weightBefore[at + 1] === selection.weightBefore[at]) continue;
    stack[count] = at;
    node[count++] = stacks.node[at];
  }
  const unsorted = { stack: column(), node: column(), frame: column() };
  const counts = new Int32Array(frames.length);
  return new CallerBox(null, 0, { tree, selection, stack, node, unsorted, counts }, 0, count);
}
