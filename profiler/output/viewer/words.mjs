// Numbers and names as people read them.

/** @type {[number, string][]} */
const TIME_STEPS = [[1e9, " s"], [1e6, " ms"], [1e3, " µs"], [1, " ns"]];
/** @type {[number, string][]} */
const COUNT_STEPS = [[1e12, " T"], [1e9, " G"], [1e6, " M"], [1e3, " k"], [1, ""]];

const grouping = new Intl.NumberFormat("en");

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${grouping.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} count */
export function grouped(count) {
  return grouping.format(count);
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
}

/**
 * Three significant digits. Only times carry their unit.
 * @param {number} value
 * @param {string} unit
 */
export function shortAmount(value, unit) {
  const steps = unit === "nanoseconds" ? TIME_STEPS : COUNT_STEPS;
  const step = steps.find(([size]) => value >= size * 0.9995);
  if (!step) return "0";
  const scaled = value / step[0];
  const decimals = step[0] === 1 || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2;
  return scaled.toFixed(decimals) + step[1];
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function amount(value, unit) {
  return shortAmount(value, unit) + (unit === "nanoseconds" ? "" : ` ${unit}`);
}

/**
 * @param {number} nanoseconds
 * @param {number} step The smallest difference that must show.
 */
export function moment(nanoseconds, step) {
  const decimals = Math.max(0, Math.ceil(9 - Math.log10(step)));
  return `${(nanoseconds / 1e9).toFixed(decimals)} s`;
}

/** @param {string} name A C++ or Rust name, which loses its template arguments and parameters. */
export function abridged(name) {
  let kept = "";
  let depth = 0;
  for (const part of name.split(/(operator(?:[<>=-]+|\(\))|->|[<>()])/)) {
    if ((part === "<" || part === "(") && (depth || /([\w>)\]]|operator\S+ ?)$/.test(kept))) {
      if (!depth++) kept += `${part}…`;
    } else if (depth && (part === ">" || part === ")")) {
      if (!--depth) kept += part;
    } else if (!depth) {
      kept += part;
    }
  }
  return kept;
}

/**
 * Narrow boxes tell more by a function's own name than by its return type and its scopes.
 * @param {string} fullName
 * @param {number} most Characters. The result may still have more.
 */
export function boxLabel(fullName, most) {
  if (fullName.length <= most) return fullName;
  const parts = abridged(fullName).split("::");
  for (let first = 0; first < parts.length; first++) {
    const label = (first ? "…::" : "") + parts.slice(first).join("::");
    if (label.length <= most) return label;
  }
  return parts[parts.length - 1];
}
