// Zoom and search for the SVG that flame_graph.c draws.

import { searchFor } from "./viewer/search.mjs";

(() => {
  const LABEL_PADDING = 4;
  const MIN_LABEL_COLUMNS = 3;
  const SEARCH_WIDTH = 220;
  const XHTML = "http://www.w3.org/1999/xhtml";
  /** Shares are written with eight digits. */
  const SLACK = 1e-7;
  /**
   * NUL stands for "<…>" meanwhile, so that the next level of brackets is the innermost.
   * @type {[RegExp, string][]}
   */
  const SHORTENINGS = [
    [/([\w>]|< )<(?:[^<>]|<>)+>/g, "$1\0"],
    [/([^\s:])\([^()]{2,}\)/g, "$1(…)"],
    [/^(?:…::)?(?!…).+?::/, "…::"],
    [/^…::/, ""],
  ];

  /**
   * @typedef {object} Box
   * @property {Element} element
   * @property {SVGRectElement} rect
   * @property {Element | null} label Made when the box is first wide enough.
   * @property {string} name
   * @property {string} module
   * @property {string} details
   * @property {number} start As a share of the whole.
   * @property {number} share In a comparison, the mean of the old and the new.
   * @property {number} old
   * @property {number} y
   */

  const page = /** @type {SVGSVGElement} */ (document.querySelector("svg"));
  const header = byId("header");
  const status = byId("status");
  const heading = byId("title");
  const headline = heading.textContent ?? "";
  const subtitle = status.textContent ?? "";
  const boxes = [...byId("boxes").children].map(readBox);
  const boxOf = new Map(boxes.map((box) => [box.element, box]));
  const whole = boxes[0];
  const isComparison = whole.element.hasAttribute("data-old");
  const margin = whole.rect.x.baseVal.value;
  const wholeLabel = /** @type {SVGTextElement} */ (whole.label);
  // A page that is not yet shown measures nothing.
  const characterWidth = wholeLabel.getComputedTextLength() / whole.name.length || 7;
  const reset = add(header, "text", { id: "reset", y: 25, "text-anchor": "end" });
  const found = add(header, "text", { id: "found", y: 45, "text-anchor": "end" });
  const searchFrame = add(header, "foreignObject", { y: 8, width: SEARCH_WIDTH, height: 24 });
  const search = /** @type {HTMLInputElement} */ (document.createElementNS(XHTML, "input"));
  const notesTop = Number(byId("notes").getAttribute("data-top"));
  const notes = takeNotes();
  const notesFrame = add(byId("notes"), "foreignObject", { x: margin, y: notesTop });
  let zoomed = whole;
  let wasTyping = false;

  /** @param {string} id */
  function byId(id) {
    return /** @type {Element} */ (document.getElementById(id));
  }

  /**
   * @param {Element} parent
   * @param {string} tag
   * @param {Record<string, string | number>} attributes
   */
  function add(parent, tag, attributes) {
    const element = document.createElementNS(page.namespaceURI, tag);
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, `${value}`);
    return parent.appendChild(element);
  }

  /**
   * @param {Element} element
   * @returns {Box}
   */
  function readBox(element) {
    const [title, rect, label] = element.children;
    const [name, details] = (title.textContent ?? "").split("\n");
    return {
      element,
      rect: /** @type {SVGRectElement} */ (rect),
      label: label ?? null,
      name,
      module: element.getAttribute("data-module") ?? "",
      details,
      start: Number(element.getAttribute("data-start")),
      share: Number(element.getAttribute("data-share")),
      old: Number(element.getAttribute("data-old")),
      y: Number(rect.getAttribute("y")),
    };
  }

  /** Turns the warnings and footnotes into HTML, since SVG's own text does not wrap. */
  function takeNotes() {
    const all = document.createElementNS(XHTML, "div");
    for (const { children: lines } of byId("notes").children) {
      const paragraph = all.appendChild(document.createElementNS(XHTML, "div"));
      paragraph.className = lines[0]?.getAttribute("class") ?? "";
      paragraph.textContent = [...lines].map((line) => line.textContent).join(" ");
    }
    byId("notes").replaceChildren();
    return all;
  }

  /**
   * The longest start of the text that fits. East Asian characters take two columns.
   * @param {string} text
   * @param {number} columns
   */
  function clip(text, columns) {
    let kept = "";
    for (const character of text) {
      columns -= character >= "\u2e80" ? 2 : 1;
      if (columns < 0) break;
      kept += character;
    }
    return kept;
  }

  /**
   * Template arguments go first, from the innermost; then parameters, qualifiers and the end.
   * @param {string} name
   * @param {number} columns
   */
  function fit(name, columns) {
    /** @param {string} text */
    const shown = (text) => text.replaceAll("\0", "<…>");
    for (;;) {
      if (clip(shown(name), columns) === shown(name)) return shown(name);
      const shorter = SHORTENINGS.map(([part, rest]) => name.replace(part, rest)).find(
        (text) => text !== name,
      );
      if (!shorter) return `${clip(shown(name), columns - 1)}…`;
      name = shorter;
    }
  }

  /**
   * @param {Box} box
   * @param {number} x
   * @param {number} width
   */
  function place(box, x, width) {
    const columns = Math.floor((width - 2 * LABEL_PADDING) / characterWidth);
    box.rect.setAttribute("x", x.toFixed(2));
    box.rect.setAttribute("width", (width > 2 ? width - 0.5 : width).toFixed(2));
    if (columns >= MIN_LABEL_COLUMNS) box.label ??= add(box.element, "text", { y: box.y + 12.5 });
    if (!box.label) return;
    box.label.setAttribute("x", (x + LABEL_PADDING).toFixed(2));
    box.label.textContent = columns >= MIN_LABEL_COLUMNS ? fit(box.name, columns) : "";
  }

  /**
   * @param {Box} outer
   * @param {Box} inner
   */
  function spans(outer, inner) {
    return (
      outer.y >= inner.y &&
      outer.start <= inner.start + SLACK &&
      inner.start + inner.share <= outer.start + outer.share + SLACK
    );
  }

  /**
   * Cuts a line of the header short of what stands to its right.
   * @param {Element} line
   * @param {string} text
   * @param {number} end
   */
  function setLine(line, text, end) {
    const characters = [...text];
    line.textContent = text;
    for (let width; characters.length && (width = widthOf(line)) > end - margin; ) {
      characters.length = Math.floor((characters.length * Math.max(0, end - margin)) / width);
      line.textContent = `${characters.join("")}…`;
    }
  }

  /** @param {Element} line */
  function widthOf(line) {
    return /** @type {SVGTextElement} */ (line).getComputedTextLength();
  }

  /** The page ends where the notes do. */
  function wrapNotes() {
    // A change of height may bring a scroll bar, which changes the width.
    for (let pass = 0; pass < 2; pass++) {
      const width = Math.max(0, page.getBoundingClientRect().width - 2 * margin);
      notesFrame.setAttribute("width", `${width}`);
      notesFrame.setAttribute("height", `${notes.offsetHeight}`);
      page.setAttribute("height", `${notesTop + notes.offsetHeight + margin}`);
    }
  }

  function layOut() {
    wrapNotes();
    const right = page.getBoundingClientRect().width - margin;
    const scale = (right - margin) / zoomed.share;
    for (const box of boxes) {
      const isInside = spans(zoomed, box);
      const isCaller = !isInside && spans(box, zoomed);
      box.element.classList.toggle("hidden", !isInside && !isCaller);
      box.element.classList.toggle("caller", isCaller);
      if (isInside) place(box, margin + (box.start - zoomed.start) * scale, box.share * scale);
      if (isCaller) place(box, margin, right - margin);
    }
    searchFrame.setAttribute("x", `${right - SEARCH_WIDTH}`);
    found.setAttribute("x", `${right}`);
    reset.setAttribute("x", `${right - SEARCH_WIDTH - margin}`);
    reset.textContent = zoomed === whole ? "" : "Reset zoom";
    setLine(heading, headline, right - SEARCH_WIDTH - widthOf(reset) - 2 * margin);
    describe(undefined);
  }

  /** @param {Box} box */
  function zoom(box) {
    zoomed = box;
    layOut();
    highlight();
  }

  /**
   * The address holds the view, so that a reload, Back or a copy of it gives the same one.
   * @param {boolean} byTyping A run of typing is one step.
   */
  function remember(byTyping) {
    const state = new URLSearchParams();
    if (zoomed !== whole) state.set("zoom", `${boxes.indexOf(zoomed)} ${zoomed.name}`);
    if (search.value) state.set("search", search.value);
    if (`${state}` === location.hash.slice(1)) return;
    history[byTyping && wasTyping ? "replaceState" : "pushState"](null, "", `#${state}`);
    wasTyping = byTyping;
  }

  function recall() {
    const state = new URLSearchParams(location.hash.slice(1));
    const wanted = state.get("zoom");
    search.value = state.get("search") ?? "";
    wasTyping = false;
    zoom(boxes.find((box, index) => wanted === `${index} ${box.name}`) ?? whole);
  }

  /** @param {Box[]} hits Within the zoom. */
  function describeHits(hits) {
    let [share, old] = [0, 0];
    /** @type {Box | undefined} */
    let outer;
    // A match above another is counted once.
    for (const hit of hits.sort((a, b) => a.start - b.start || b.y - a.y)) {
      if (outer && spans(outer, hit)) continue;
      outer = hit;
      share += hit.share;
      old += hit.old;
    }
    /** @type {(part: number, all: number) => string} */
    const percent = (part, all) => `${(part > SLACK ? (100 * part) / all : 0).toFixed(1)}%`;
    const before = percent(old, zoomed.old);
    const after = percent(2 * share - old, 2 * zoomed.share - zoomed.old);
    const amount = isComparison ? `old ${before}, new ${after}` : percent(share, zoomed.share);
    return `Matched ${amount}${zoomed === whole ? "" : " of the zoom"}`;
  }

  function highlight() {
    const { matches } = searchFor(search.value, boxes.slice(1));
    const hits = boxes.filter((box) => box !== whole && spans(zoomed, box) && matches?.(box));
    const marked = new Set(hits);
    for (const box of boxes) box.element.classList.toggle("found", marked.has(box));
    const miss = zoomed === whole ? "No match" : "No match in the zoom";
    found.textContent = !matches ? "" : hits.length ? describeHits(hits) : miss;
    describe(undefined);
  }

  /** @param {Event} event */
  function boxAt(event) {
    const parent = /** @type {Element} */ (event.target).parentElement;
    return parent ? boxOf.get(parent) : undefined;
  }

  /** @param {Box | undefined} box */
  function describe(box) {
    const end = page.getBoundingClientRect().width - widthOf(found) - 2 * margin;
    const columns = Math.max(MIN_LABEL_COLUMNS, Math.floor(end / characterWidth / 2));
    setLine(status, box ? `${fit(box.name, columns)} — ${box.details}` : subtitle, end);
    status.classList.toggle("pointing", Boolean(box));
  }

  function pinHeader() {
    header.setAttribute("transform", `translate(0 ${scrollY})`);
  }

  /** @param {KeyboardEvent} event */
  function handleKey(event) {
    const wantsSearch = event.key === "f" ? event.ctrlKey || event.metaKey : event.key === "/";
    if (wantsSearch && event.target !== search) {
      event.preventDefault();
      search.focus({ preventScroll: true });
    } else if (event.key === "Escape" && search.value) {
      search.value = "";
      highlight();
    } else if (event.key === "Escape") {
      zoom(whole);
    }
    if (event.key === "Escape") remember(false);
  }

  search.id = "search";
  search.placeholder = "Search (text or pattern)";
  search.spellcheck = false;
  searchFrame.appendChild(search);
  notesFrame.appendChild(notes);
  page.removeAttribute("viewBox");
  page.setAttribute("width", "100%");
  byId("background").setAttribute("height", "100%");
  search.addEventListener("input", () => {
    highlight();
    remember(true);
  });
  page.addEventListener("click", (event) => {
    const box = event.target === reset ? whole : boxAt(event);
    if (!box) return;
    zoom(box);
    remember(false);
  });
  page.addEventListener("mouseover", (event) => describe(boxAt(event)));
  addEventListener("keydown", handleKey);
  addEventListener("popstate", recall);
  addEventListener("resize", layOut);
  addEventListener("scroll", pinHeader);
  // A deep graph opens at its roots.
  addEventListener("load", () => scrollTo(0, page.getBoundingClientRect().height));
  pinHeader();
  recall();
})();
