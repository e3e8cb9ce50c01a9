// The boxes of a flame graph. A box's children are worked out when it is first wide enough to show
// them, so the cost follows the pixels on the screen, not the stacks in the profile.

/** @import { Tree } from "./profile.mjs" */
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

/** Its children are the functions that call it. */
class CallerBox extends Box {
  /** @type {number[]} For each stack through it: the innermost node, then the node to read next. */
  stacks = [];

  /**
   * @param {Box | null} parent
   * @param {Tree} tree
   * @param {Selection} selection
   * @param {number} frame
   */
  constructor(parent, tree, selection, frame) {
    super(parent, frame);
    this.tree = tree;
    this.selection = selection;
  }

  /**
   * @param {number} innermost
   * @param {number} next
   */
  add(innermost, next) {
    this.weight += this.selection.self[innermost];
    this.samples += this.selection.selfSamples[innermost];
    if (next) this.stacks.push(innermost, next);
  }

  expand() {
    const { tree, selection, stacks } = this;
    /** @type {Map<number, CallerBox>} */
    const children = new Map();
    for (let i = 0; i < stacks.length; i += 2) {
      const node = stacks[i + 1];
      const frame = tree.frame[node];
      let child = children.get(frame);
      if (!child) children.set(frame, (child = new CallerBox(this, tree, selection, frame)));
      child.add(stacks[i], tree.parent[node]);
    }
    this.stacks = [];
    return [...children.values()].sort((a, b) => a.frame - b.frame);
  }
}

/**
 * @param {Tree} tree
 * @param {Selection} selection
 * @param {boolean} inverted
 * @returns {Box}
 */
export function rootBox(tree, selection, inverted) {
  if (!inverted) return new CalleeBox(null, tree, selection, 0);
  const root = new CallerBox(null, tree, selection, 0);
  for (let node = 0; node < selection.self.length; node++) {
    if (selection.self[node]) root.add(node, node);
  }
  return root;
}
