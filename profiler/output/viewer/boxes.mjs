// The boxes of a flame graph. A box's children are worked out when it is first wide enough to show
// them, so the cost follows the pixels on the screen, not the stacks in the profile.

/** @import { Profile, Tree } from "./profile.mjs" */
/** @import { Selection } from "./selection.mjs" */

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

  /** @returns {Box[]} In the order of their names. */
  get children() {
    if (!this.#children) {
      let start = this.start;
      this.#children = this.expand();
      for (const child of this.#children) {
        child.start = start;
        start += child.weight;
      }
    }
    return this.#children;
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

  /**
   * @param {Box} other A box of another graph.
   * @returns {Box} The box under this root that follows the other's path furthest.
   */
  counterpart(other) {
    /** @type {Box} */
    let box = this;
    for (const step of other.path.slice(1)) {
      const next = box.children.find((child) => child.frame === step.frame);
      if (!next) break;
      box = next;
    }
    return box;
  }
}

/** Its children are the functions it calls. */
class CalleeBox extends Box {
  /**
   * @param {Box | null} parent
   * @param {Tree} tree
   * @param {Selection} selection
   * @param {number} node
   */
  constructor(parent, tree, selection, node) {
    super(parent, tree.frame[node]);
    this.tree = tree;
    this.selection = selection;
    this.node = node;
    this.weight = selection.total[node];
    this.samples = selection.totalSamples[node];
  }

  expand() {
    const { tree, selection, node } = this;
    /** @type {Box[]} */
    const children = [];
    for (let child = node + 1; child < tree.end[node]; child = tree.end[child]) {
      if (selection.total[child]) children.push(new CalleeBox(this, tree, selection, child));
    }
    return children;
  }
}

/**
 * @typedef {object} Stacks The selected stacks, which an inverted graph reads from the inside out.
 * @property {Tree} tree
 * @property {Int32Array} node The one that each has reached.
 * @property {Int32Array} next Links those that have reached one box; -1 ends the list.
 * @property {Float64Array} weight
 * @property {Float64Array} samples
 * @property {(CallerBox | undefined)[]} latest For each frame, the box last made for it.
 */

/** Its children are the functions that call it. */
class CallerBox extends Box {
  firstStack = -1;

  /**
   * @param {Box | null} parent
   * @param {Stacks} stacks
   * @param {number} frame
   */
  constructor(parent, stacks, frame) {
    super(parent, frame);
    this.stacks = stacks;
  }

  /** @param {number} stack */
  add(stack) {
    this.weight += this.stacks.weight[stack];
    this.samples += this.stacks.samples[stack];
    this.stacks.next[stack] = this.firstStack;
    this.firstStack = stack;
  }

  expand() {
    const { tree, node, next, latest } = this.stacks;
    const children = [];
    for (let stack = this.firstStack, following; stack >= 0; stack = following) {
      following = next[stack];
      if (!node[stack]) continue;
      const frame = tree.frame[node[stack]];
      let child = latest[frame];
      if (child?.parent !== this) {
        child = latest[frame] = new CallerBox(this, this.stacks, frame);
        children.push(child);
      }
      child.add(stack);
      node[stack] = tree.parent[node[stack]];
    }
    return children.sort((a, b) => a.frame - b.frame);
  }
}

/**
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {boolean} inverted
 * @returns {Box}
 */
export function rootBox({ tree, frames }, selection, inverted) {
  if (!inverted) return new CalleeBox(null, tree, selection, 0);

  const innermost = [];
  for (let n = 0; n < selection.self.length; n++) if (selection.self[n]) innermost.push(n);
  const stacks = {
    tree,
    node: new Int32Array(innermost),
    next: new Int32Array(innermost.length),
    weight: new Float64Array(innermost.length),
    samples: new Float64Array(innermost.length),
    latest: new Array(frames.length),
  };
  const root = new CallerBox(null, stacks, 0);
  innermost.forEach((node, stack) => {
    stacks.weight[stack] = selection.self[node];
    stacks.samples[stack] = selection.selfSamples[node];
    root.add(stack);
  });
  return root;
}
