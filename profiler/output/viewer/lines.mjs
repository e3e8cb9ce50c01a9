// The weight of each source line of one function.

/** @import { Profile } from "./profile.mjs" */
/** @import { Choice } from "./selection.mjs" */

/** @typedef {{file: number, number: number, self: number, total: number}} HotLine */

/**
 * In recursion the innermost call counts, so that the lines add up to the function's total.
 * @param {Profile} profile
 * @param {number} frame
 * @returns {Int32Array | null} For each node of the tree of lines, the function's line in its
 *   stack, or -1. Null if the function has no lines.
 */
export function linesOfFunction({ lines }, frame) {
  if (!frame || !lines.frame.includes(frame)) return null;
  const { nodeBack, nodeLine } = lines;
  const reached = new Int32Array(nodeLine.length).fill(-1);
  for (let node = 1; node < reached.length; node++) {
    const line = nodeLine[node];
    reached[node] = lines.frame[line] === frame ? line : reached[node - nodeBack[node]];
  }
  return reached;
}

/**
 * @param {Profile} profile
 * @param {Choice} choice
 * @param {Int32Array | null} reached As linesOfFunction gives it.
 * @returns {HotLine[]} Heaviest first.
 */
export function hotLines({ lines, tree, stacks }, { measure, threads, slots }, reached) {
  if (!reached) return [];
  const { stack, thread, slot, weight, lineNode } = measure.cells;
  const [first, last] = slots ?? [0, Infinity];
  const [self, total] = [0, 1].map(() => new Float64Array(lines.frame.length));
  const met = [];
  for (let i = 0; i < stack.length; i++) {
    if (!threads[thread[i]] || slot[i] < first || slot[i] > last) continue;
    const line = reached[lineNode[i]];
    if (line < 0 || !weight[i]) continue;
    const node = stacks.node[stack[i]];
    if (!total[line]) met.push(line);
    total[line] += weight[i];
    if ((tree.waiter[node] || tree.frame[node]) === lines.frame[line]) self[line] += weight[i];
  }
  return met
    .map((line) => ({
      file: lines.file[line],
      number: lines.number[line],
      self: self[line],
      total: total[line],
    }))
    .sort((a, b) => b.total - a.total || a.number - b.number);
}
