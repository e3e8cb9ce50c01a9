// Reads the data that html.c writes into the page.

/**
 * @typedef {object} Cells Equal samples added up, as columns.
 * @property {Float64Array} stack
 * @property {Float64Array} thread
 * @property {Float64Array} slot Its step of time.
 * @property {Float64Array} weight
 * @property {Float64Array} samples
 * @property {Float64Array} lineNode Its node in the tree of lines.
 */

/**
 * @typedef {object} Measure An event, or a view of events such as wall-clock time.
 * @property {string} name
 * @property {string} unit
 * @property {string} [summary] Its sums, and how far they can be trusted.
 * @property {Cells} cells
 */

/**
 * @typedef {object} Frame
 * @property {string} name
 * @property {string} module
 * @property {string} kind A kind of code, or "thread", "truncated", "blocked" or "preempted".
 * @property {boolean} [inlined] It has no code of its own.
 */

/**
 * @typedef {object} Life A process while it ran one program.
 * @property {string} arguments
 * @property {string} hint One of those, which tells it from others of its name; or "".
 * @property {number | null} start In seconds; null if that lies outside the recording.
 * @property {number | null} end
 */

/**
 * @typedef {object} Thread
 * @property {string} name
 * @property {string} process
 * @property {number} pid
 * @property {number} tid
 * @property {Life} [life] Its process's, if the recording has that.
 */

/**
 * @typedef {object} Tree In preorder, from the root at 0: node n's subtree is n to end[n] - 1.
 * @property {Int32Array} parent
 * @property {Int32Array} frame
 * @property {Int32Array} end
 * @property {Int32Array} waiter For a wait, the frame of the function that waited; else 0.
 */

/**
 * @typedef {object} Stacks The nodes at which samples lie, numbered in the tree's order.
 * @property {Int32Array} node
 * @property {Int32Array} before By node: node n's subtree has before[n] to before[end[n]] - 1.
 */

/**
 * @typedef {object} Lines Source lines, as columns, and the stacks as a tree of them.
 * @property {Float64Array} frame
 * @property {Float64Array} file
 * @property {Float64Array} number
 * @property {Float64Array} nodeBack By node: how far back its parent is. Node 0 has no line.
 * @property {Float64Array} nodeLine
 * @property {string[]} files
 * @property {Map<string, string> | null} source By "file:number"; null unless it was asked for.
 */

/** @typedef {{time: number, kind: "text" | "pause" | "resume", text: string}} Mark */

/**
 * @typedef {object} Profile
 * @property {string} title
 * @property {[string, string][]} facts
 * @property {string[]} warnings
 * @property {{start: number, step: number, slots: number}} time In nanoseconds.
 * @property {Frame[]} frames Sorted by name, but for frame 0, the root's.
 * @property {Thread[]} threads
 * @property {Measure[]} measures
 * @property {string} by As given to --by.
 * @property {Tree} tree
 * @property {Stacks} stacks
 * @property {Lines} lines
 * @property {Mark[]} marks
 */

/** @typedef {{plain?: string, deflated?: string}} Packed Either is in base64. */

/**
 * Numbers travel as LEB128, one row after another.
 * @param {Packed} packed
 * @param {number} width
 * @returns {Promise<Float64Array[]>} The columns.
 */
async function unpackColumns(packed, width) {
  const text = atob(packed.plain ?? packed.deflated ?? "");
  let bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  if (packed.deflated) {
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  }

  let count = 0;
  for (let i = 0; i < bytes.length; i++) if (bytes[i] < 128) count++;
  const columns = Array.from({ length: width }, () => new Float64Array(count / width));
  for (let at = 0, index = 0; index < count; index++) {
    let value = 0;
    for (let scale = 1, more = true; more; scale *= 128) {
      value += (bytes[at] & 127) * scale;
      more = bytes[at++] > 127;
    }
    columns[index % width][Math.floor(index / width)] = value;
  }
  return columns;
}

/**
 * Equal keys keep their order.
 * @param {Float64Array} keys Whole numbers below `limit`.
 * @param {number} limit
 * @returns {Int32Array} The keys' indexes, by ascending key.
 */
export function countingOrder(keys, limit) {
  const next = new Int32Array(limit + 1);
  const order = new Int32Array(keys.length);
  for (let i = 0; i < keys.length; i++) next[keys[i] + 1]++;
  for (let key = 0; key < limit; key++) next[key + 1] += next[key];
  for (let i = 0; i < keys.length; i++) order[next[keys[i]]++] = i;
  return order;
}

/**
 * Renumbers the nodes in preorder, with siblings in the order of their frames.
 * @param {Float64Array[]} columns As put_nodes wrote them.
 * @param {number} frameCount
 * @returns {{tree: Tree, place: Int32Array}} `place` maps old numbers to new.
 */
function preorder([back, frame, waiterBack], frameCount) {
  const count = back.length;
  const size = new Int32Array(count).fill(1);
  for (let node = count - 1; node > 0; node--) size[node - back[node]] += size[node];

  const place = new Int32Array(count);
  const filled = new Int32Array(count);
  const order = countingOrder(frame, frameCount);
  for (let i = 1; i < count; i++) {
    const node = order[i];
    place[node] = 1 + filled[node - back[node]];
    filled[node - back[node]] += size[node];
  }

  const column = () => new Int32Array(count);
  const tree = { parent: column(), frame: column(), end: column(), waiter: column() };
  for (let node = 0; node < count; node++) {
    const parent = place[node - back[node]];
    const at = (place[node] += parent);
    tree.parent[at] = parent;
    tree.frame[at] = frame[node];
    tree.end[at] = at + size[node];
    if (waiterBack[node]) tree.waiter[at] = frame[node - waiterBack[node]];
  }
  return { tree, place };
}

/**
 * @param {Int32Array} place As preorder gives it.
 * @param {Float64Array[]} nodeColumns For each event, the old number of each cell's node.
 * @returns {Stacks}
 */
function numberStacks(place, nodeColumns) {
  const before = new Int32Array(place.length + 1);
  for (const column of nodeColumns) for (const old of column) before[place[old] + 1] = 1;
  const node = [];
  for (let n = 0; n < place.length; n++) {
    if (before[n + 1]) node.push(n);
    before[n + 1] = node.length;
  }
  return { node: new Int32Array(node), before };
}

/**
 * @param {Cells} cells
 * @param {(stack: number) => boolean} keeps
 * @returns {Cells}
 */
function cellsWhere({ stack, thread, slot, weight, samples, lineNode }, keeps) {
  const rows = new Int32Array(stack.length);
  let count = 0;
  for (let i = 0; i < stack.length; i++) if (keeps(stack[i])) rows[count++] = i;
  const kept = (/** @type {Float64Array} */ column) => {
    const part = new Float64Array(count);
    for (let i = 0; i < count; i++) part[i] = column[rows[i]];
    return part;
  };
  return {
    stack: kept(stack),
    thread: kept(thread),
    slot: kept(slot),
    weight: kept(weight),
    samples: kept(samples),
    lineNode: kept(lineNode),
  };
}

/**
 * @param {object} data
 * @param {string[]} data.files
 * @param {Packed} data.lines
 * @param {Packed} data.lineNodes
 * @param {[number, number, string][]} [data.source]
 * @param {Int32Array} rank The page's number for each of the data's frames.
 * @returns {Promise<Lines>}
 */
async function loadLines({ files, lines, lineNodes, source }, rank) {
  const [frame, file, number] = await unpackColumns(lines, 3);
  const [nodeBack, nodeLine] = await unpackColumns(lineNodes, 2);
  const texts = source ? new Map(source.map(([id, at, text]) => [`${id}:${at}`, text])) : null;
  return {
    frame: frame.map((id) => rank[id]),
    file,
    number,
    nodeBack,
    nodeLine,
    files,
    source: texts,
  };
}

/**
 * @param {Profile} profile
 * @param {number} stack
 * @returns {string} The kind of its last frame.
 */
export function kindOfStack({ frames, tree, stacks }, stack) {
  return frames[tree.frame[stacks.node[stack]]].kind;
}

/**
 * @param {string} json
 * @returns {Promise<Profile>}
 */
export async function loadProfile(json) {
  const data = JSON.parse(json);
  /** @type {[string, string, string, boolean?][]} */
  const named = data.frames;
  const byName = [...named.keys()].sort(
    (a, b) => Number(named[a][0] > named[b][0]) - Number(named[a][0] < named[b][0]),
  );
  const rank = new Int32Array(named.length);
  /** @type {Frame[]} */
  const frames = [{ name: "all", module: "", kind: "thread" }];
  for (const id of byName) {
    const [name, module, kind, inlined] = named[id];
    rank[id] = frames.push({ name, module, kind, inlined }) - 1;
  }

  const nodes = await unpackColumns(data.nodes, 3);
  const frame = nodes[1];
  for (let node = 1; node < frame.length; node++) frame[node] = rank[frame[node]];
  const { tree, place } = preorder(nodes, frames.length);

  /** @type {Float64Array[][]} */
  const columns = [];
  for (const event of data.events) columns.push(await unpackColumns(event.cells, 6));
  const stacks = numberStacks(
    place,
    columns.map(([node]) => node),
  );

  /** @type {Measure[]} */
  const measures = [];
  for (const [i, [node, thread, slot, weight, samples, lineNode]] of columns.entries()) {
    const { name, unit, summary, isOffCpu } = data.events[i];
    const stack = node.map((old) => stacks.before[place[old]]);
    for (let row = 0, at = 0; row < slot.length; row++) {
      slot[row] = at += slot[row] % 2 ? -(slot[row] + 1) / 2 : slot[row] / 2;
    }
    const cells = { stack, thread, slot, weight, samples, lineNode };
    measures.push({ name, unit, summary, cells });
    for (const kind of isOffCpu ? ["blocked", "preempted"] : []) {
      const part = cellsWhere(cells, (at) => frames[tree.frame[stacks.node[at]]].kind === kind);
      measures.push({ name: `${name}, ${kind}`, unit, cells: part });
    }
  }
  const { title, facts, warnings, by, time, threads, marks } = data;
  const lives = new Map();
  for (const life of data.processes) lives.set(`${life.pid} ${life.name}`, life);
  for (const thread of threads) thread.life = lives.get(`${thread.pid} ${thread.process}`);
  const lines = await loadLines(data, rank);
  return {
    title,
    facts,
    warnings,
    by,
    time,
    threads,
    marks,
    frames,
    tree,
    stacks,
    measures,
    lines,
  };
}
