// What a search means, in the viewer and in the SVG alike.

/** @typedef {{name: string, module: string}} Named */

/**
 * Case and the amount of space never matter. The query is plain text if a name or a module holds
 * it, as `operator()` and `libc.so` are meant, or if it is in square brackets, as markers such as
 * `[preempted]` are. Otherwise it is a regular expression.
 * @param {string} query
 * @param {Named[]} frames All that there are.
 * @returns {{matches: ((frame: Named) => boolean) | null, isBroken: boolean}} `matches` is null
 *   for a blank query. A broken one is neither found as text nor a regular expression.
 */
export function searchFor(query, frames) {
  const spaced = query.trim().replace(/\s+/g, " ");
  const text = spaced.toLowerCase();
  const holds = (/** @type {string} */ name) =>
    name
      .toLowerCase()
      .replace(/\s{2,}/g, " ")
      .includes(text);
  const asText = (/** @type {Named} */ { name, module }) => holds(name) || holds(module);
  if (!text) return { matches: null, isBroken: false };
  if (/^\[[^[\]]*\]$/.test(text) || frames.some(asText)) {
    return { matches: asText, isBroken: false };
  }
  try {
    const pattern = new RegExp(spaced, "i");
    /** @param {Named} frame */
    const matches = ({ name, module }) =>
      pattern.test(name) || (module !== "" && pattern.test(module));
    return { matches, isBroken: false };
  } catch {
    return { matches: asText, isBroken: true };
  }
}
