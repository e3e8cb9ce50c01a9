// usage: node viewer.mjs SUITE, in a directory that test_html.py has prepared.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { boxLabel } from "../../profiler/output/viewer/words.mjs";
import { launch, open, painted } from "./browser.mjs";

const expected = JSON.parse(readFileSync("expected.json", "utf8"));
const browser = await launch();
let page;

/** Each check gets a fresh page, which must have raised no error and asked for nothing. */
function check(name, body, options) {
  return test(name, async () => {
    const opened = await open(browser, "report.html", options);
    page = opened.page;
    await body();
    assert.deepEqual(opened.problems, []);
    await page.close();
  });
}

function near(actual, wanted, margin) {
  assert.ok(Math.abs(actual - wanted) <= margin, `${actual} is not ${wanted} ± ${margin}`);
}

async function read(selector, reader) {
  await painted(page);
  return page.$$eval(selector, reader);
}

const text = (selector) => read(selector, (all) => all[0].textContent);

function tableRows() {
  return read("#function-rows .row", (rows) =>
    rows.map(({ children: [self, total, samples, name, module] }) => ({
      self: parseFloat(self.firstChild.textContent) || 0,
      total: parseFloat(total.firstChild.textContent) || 0,
      samples: Number(samples.textContent.replaceAll(",", "")),
      name: name.title,
      module: module.title,
    })),
  );
}

async function totalOf(name) {
  await page.fill("#search", `^${name}$`);
  const [row] = await tableRows();
  await page.fill("#search", "");
  return row?.total ?? 0;
}

async function neighbors(side) {
  const entries = await read(`#details .${side} .row`, (rows) =>
    rows.map(({ children: [share, name] }) => [name.textContent, parseFloat(share.textContent)]),
  );
  return Object.fromEntries(entries);
}

async function tableEquals(event) {
  const rows = await tableRows();
  const count = await page.getAttribute("#functions", "aria-rowcount");
  assert.equal(count - 1, event.functions.length);
  near(rows[0].self, (100 * event.functions[0].self) / event.total, 0.051);
  for (const row of rows) {
    const wanted = event.functions.find(
      ({ name, module }) => name === row.name && module === row.module,
    );
    assert.equal(row.samples, wanted.samples);
    near(row.self, (100 * wanted.self) / event.total, 0.051);
    near(row.total, (100 * wanted.total) / event.total, 0.051);
  }
}

/** The widest box of that name, found as a user would: by the tooltip. Its width is in percent. */
async function findBox(name) {
  await painted(page);
  return page.evaluate((wanted) => {
    const canvas = document.getElementById("flame-canvas");
    const tooltip = document.getElementById("tooltip");
    const { left, top, width, height } = canvas.getBoundingClientRect();
    let best = null;
    for (let row = 0; row * 18 < Math.min(height, 250); row++) {
      const clientY = top + row * 18 + 9;
      const hits = [...Array(50).keys()]
        .map((step) => left + ((step + 0.5) * width) / 50)
        .filter((clientX) => {
          canvas.dispatchEvent(new MouseEvent("mousemove", { clientX, clientY }));
          return !tooltip.hidden && tooltip.firstChild.textContent === wanted;
        });
      if (2 * hits.length > (best?.width ?? 0)) {
        best = { x: hits[0], y: clientY, row, width: 2 * hits.length };
      }
    }
    return best;
  }, name);
}

async function colorAt({ x, y }) {
  await painted(page);
  return page.evaluate(
    ([across, down]) => {
      const canvas = document.getElementById("flame-canvas");
      const { left, top } = canvas.getBoundingClientRect();
      return [...canvas.getContext("2d").getImageData(across - left, down - top - 6, 1, 1).data];
    },
    [x, y],
  );
}

async function dragOver(from, to) {
  const { x, y, width } = await page.locator("#timeline").boundingBox();
  await page.mouse.move(x + from * width, y + 20);
  await page.mouse.down();
  await page.mouse.move(x + to * width, y + 20, { steps: 3 });
  await page.mouse.up();
}

/** Where in the timeline, from 0 to 1, the search's matches begin and end. */
async function markedSpan() {
  await painted(page);
  return page.evaluate(() => {
    const canvas = document.getElementById("timeline");
    const { data } = canvas.getContext("2d").getImageData(0, canvas.height - 17, canvas.width, 1);
    const marked = [...Array(canvas.width).keys()].filter((x) => data[4 * x] === 0xd5);
    return [marked[0] / canvas.width, marked.at(-1) / canvas.width];
  });
}

async function press(...keys) {
  for (const key of keys) {
    await page.keyboard.press(key);
    await painted(page);
  }
}

async function clicking() {
  const [clock, faults] = expected.report.events;

  await test("a narrow box keeps the function's own name", () => {
    const name = "void std::vector<a::b>::push(a::b)";
    assert.deepEqual(
      [40, 30, 22, 12, 4].map((most) => boxLabel(name, most)),
      [name, "void std::vector<…>::push(…)", "…::vector<…>::push(…)", "…::push(…)", "push(…)"],
    );
  });

  await check("the table agrees with the JSON report, and sorts", async () => {
    await tableEquals(clock);
    await page.click("button[value=total]");
    const totals = (await tableRows()).map((row) => row.total);
    assert.deepEqual(
      totals,
      [...totals].sort((a, b) => b - a),
    );
    assert.equal(totals[0], 66.7);
    await page.click("button[value=name]");
    const names = clock.functions.map(({ name }) => name).sort();
    assert.equal((await tableRows())[0].name, names[0]);
    await page.click("button[value=name]");
    assert.equal((await tableRows())[0].name, names.at(-1));
  });

  await check("callers and callees, with recursion counted once", async () => {
    assert.equal(await text("#details h2"), "finale");
    const callers = await neighbors("callers");
    assert.deepEqual(Object.keys(callers), ["often", "seldom"]);
    assert.deepEqual(callers, { often: 50, seldom: 16.7 });
    await page.click("#details .callers .row:has-text('seldom')");
    const { seldom } = callers;
    assert.deepEqual(await neighbors("callers"), { main: seldom, seldom });
    assert.deepEqual(await neighbors("callees"), { finale: seldom, seldom });
    assert.equal(await totalOf("seldom"), seldom);
  });

  await check("a click zooms, and inversion starts from the leaves", async () => {
    const often = await findBox("often");
    near(often.width, 50, 2);
    await page.mouse.click(often.x, often.y);
    assert.equal((await findBox("often")).width, 100);
    assert.equal(await findBox("seldom"), null);
    assert.equal(await text("#details h2"), "often");
    await page.click("#reset-zoom");
    assert.equal((await findBox("often")).width, often.width);

    await page.click("#invert");
    const finale = await findBox("finale");
    assert.deepEqual([finale.row, (await findBox("often")).row], [1, 2]);
    near(finale.width, (100 * clock.functions[0].self) / clock.total, 3);
  });

  await check("search marks, counts, and says when it finds nothing", async () => {
    const [often, opening] = [await findBox("often"), await findBox("opening")];
    const share = await totalOf("finale");
    await page.fill("#search", "^(often|finale)$");
    assert.equal(await text("#matches"), `2 functions, ${share.toFixed(1)}%`);
    assert.deepEqual(await colorAt(often), [0xd5, 0x8c, 0xf7, 255]);
    assert.ok((await colorAt(opening))[3] < 255);
    await page.fill("#search", "nothing(");
    assert.match(await text("#matches"), /^no match among \d+ functions.*not a regular expression/);
  });

  await check("the event, the thread and the phase narrow it", async () => {
    await page.selectOption("#event", "page-faults");
    await tableEquals(faults);
    await page.selectOption("#event", "cpu-clock");

    const opener = await page.getAttribute("#thread option:has-text('opener')", "value");
    await page.selectOption("#thread", opener);
    assert.deepEqual([await totalOf("finale"), await totalOf("opening")], [0, 100]);
    await page.selectOption("#thread", "0");

    await page.fill("#search", "^finale$");
    const [begins] = await markedSpan();
    await dragOver(begins, 0.999);
    assert.deepEqual([await totalOf("opening"), await totalOf("finale")], [0, 100]);
    assert.match(await text("#reset-time"), /^[\d.]+ s to [\d.]+ s$/);
    await page.click("#reset-time");
    await tableEquals(clock);
  });

  await check("keys alone reach everything", async () => {
    await press("i", "g", "ArrowDown");
    assert.match(await text("#announcement"), /^finale: /);
    await press("ArrowDown", "ArrowRight", "Enter");
    assert.equal(await text("#reset-zoom"), "seldom");
    await press("Escape", "f", "Home", "ArrowDown");
    assert.ok(await page.isHidden("#reset-zoom"));
    assert.equal(await text("#details h2"), "opening");
    await press("l", "ArrowRight");
    const phase = await text("#reset-time");
    await press("Shift+ArrowRight");
    assert.notEqual(await text("#reset-time"), phase);
    await press("e", "/", "i", "d", "Enter");
    assert.equal(await page.inputValue("#event"), "page-faults");
    assert.equal(await page.inputValue("#search"), "id");
    await press("?");
    assert.ok(await page.isVisible("#help"));
  });

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const followsTheme = async () => {
    assert.equal(await background(), "rgb(20, 23, 29)");
    await press("d");
    assert.equal(await background(), "rgb(255, 255, 255)");
  };
  await check("dark follows the system, or the user", followsTheme, { colorScheme: "dark" });
}

function waits() {
  return check("waits can be split, and lie where they happened", async () => {
    await page.selectOption("#event", "off-cpu");
    await tableEquals(expected.report.events[1]);
    await page.selectOption("#event", "wall-clock");
    await tableEquals(expected.wall);
    await page.selectOption("#event", "off-cpu, preempted");
    await page.fill("#search", "\\[blocked\\]");
    assert.match(await text("#matches"), /^no match/);
    await page.selectOption("#event", "off-cpu, blocked");
    await page.fill("#search", "\\[preempted\\]");
    assert.match(await text("#matches"), /^no match/);

    await page.fill("#search", "^interval$");
    const [begins, ends] = await markedSpan();
    assert.ok((ends - begins) * expected.report.recording.duration > 0.17);
    await dragOver(begins + (ends - begins) / 3, ends - (ends - begins) / 3);
    assert.equal(await totalOf("interval"), 100);
  });
}

function hostile() {
  return check("names stay text, and warnings are in sight", async () => {
    assert.ok((await tableRows()).some(({ name }) => name === expected.name));
    assert.ok(await findBox(expected.name));
    assert.ok(await findBox(expected.thread));
    assert.ok((await text("#thread")).includes(expected.thread));
    assert.equal(await page.locator("script").count(), 2);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 1280);

    assert.equal(expected.report.complete, false);
    const warnings = await page.locator("#warnings li").allTextContents();
    assert.deepEqual(warnings, expected.report.warnings);
    assert.ok(await page.isVisible("#warnings li"));
  });
}

function empty() {
  return check("a recording without samples says so", async () => {
    assert.ok(await page.isVisible("#empty"));
    assert.match(await text("#warnings"), /has no samples/);
    await press("i", "g", "ArrowDown", "Enter", "f", "ArrowDown", "l", "ArrowRight");
  });
}

function large() {
  return check("nothing is lost from a large profile", async () => {
    await tableEquals(expected.report.events[0]);
    await press("i");
    near((await findBox("emit")).width, 12.5, 4);
  });
}

function threads() {
  return check("--by thread lists threads", async () => {
    assert.equal(await text("#name-heading"), "Thread");
    await tableEquals(expected.report.events[0]);
  });
}

/** A point of the lane in that row, `across` the time axis from 0 to 1. */
async function laneAt(row, across = 0.5) {
  const [lanes, plot] = await Promise.all(
    ["#lanes", "#timeline"].map((id) => page.locator(id).boundingBox()),
  );
  return [plot.x + across * plot.width, lanes.y + 16 * row + 8];
}

async function laneColor(row, across) {
  await painted(page);
  return page.evaluate(
    ([x, y]) => {
      const canvas = document.getElementById("lane-canvas");
      const { left, top } = canvas.getBoundingClientRect();
      const { data } = canvas.getContext("2d").getImageData(x - left, y - top, 1, 1);
      const color = `#${[...data.slice(0, 3)].map((part) => part.toString(16).padStart(2, "0")).join("")}`;
      const style = getComputedStyle(canvas);
      const names = ["running", "blocked", "preempted", "found", "page"];
      return names.find((name) => style.getPropertyValue(`--${name}`) === color);
    },
    await laneAt(row, across),
  );
}

async function tooltipAt(x, y) {
  await page.mouse.move(x, y);
  return read("#tooltip:not([hidden]) > *", (lines) => lines.map((line) => line.textContent));
}

async function clickBox(name) {
  const { x, y } = await findBox(name);
  await page.mouse.click(x, y);
}

function shown() {
  return read("body", () => ({
    menus: [...document.querySelectorAll("select")].map((menu) => menu.selectedOptions[0].text),
    search: document.getElementById("search").value,
    texts: ["#matches", "#status", "#details", "#function-rows", "[aria-pressed=true]"].map(
      (selector) => document.querySelector(selector).innerText,
    ),
  }));
}

/** On story() of test_html.py. One page serves all, as each starts from a clean address. */
async function habits() {
  const opened = await open(browser, "report.html");
  page = opened.page;
  const step = (name, body) =>
    test(name, async () => {
      await page.evaluate(() => (location.hash = "fresh"));
      await painted(page);
      await body();
      assert.deepEqual(opened.problems, []);
    });
  const scrolled = async () => (await read("#functions", ([table]) => table.scrollTop)) > 0;

  await step("the address holds the view, and Back undoes a step", async () => {
    const views = [await shown()];
    for (const action of [
      () => page.selectOption("#event", "wall-clock"),
      async () => page.mouse.click(...(await laneAt(0))),
      () => dragOver(0.05, 0.7),
      () => clickBox("load"),
      () => press("/", "s", "c", "a", "n", "Enter"),
      () => press("c"),
    ]) {
      await action();
      views.push(await shown());
      assert.notDeepEqual(views.at(-1), views.at(-2));
    }
    await page.goBack();
    await page.reload();
    await page.waitForSelector("body[data-state=ready]");
    for (const view of views.slice(0, -1).reverse()) {
      assert.deepEqual(await shown(), view);
      if (view !== views[0]) await page.goBack();
    }
    await page.evaluate(
      () => (location.hash = "event=x&time=9_x&zoom=y&threads=z&view=w&sort=v&lanes=u"),
    );
    assert.deepEqual(await shown(), views[0]);
  });

  await step("a search or another event shows the hottest rows", async () => {
    for (const action of [
      () => page.fill("#search", "a"),
      () => page.selectOption("#event", "wall-clock"),
    ]) {
      await clickBox("main");
      assert.ok(await scrolled());
      await action();
      assert.ok(!(await scrolled()));
      await press("g", "Escape");
    }
  });

  await step("search finds modules and markers, whatever the case and the spaces", async () => {
    for (const [query, share] of expected.searches) {
      await page.fill("#search", query);
      assert.equal((await text("#matches")).match(/[\d.]+%/)?.[0] ?? null, share, query);
    }
    await page.selectOption("#event", "wall-clock");
    await page.fill("#search", "[preempted]");
    assert.equal(await text("#matches"), "1 function, 5.9%");
  });

  await step("a zoom outlasts a drag that begins where its frame is absent", async () => {
    await clickBox("store");
    await dragOver(0.02, 0.98);
    assert.equal(await text("#reset-zoom"), "store");
    assert.ok(await page.isVisible("#reset-zoom"));
  });

  await step("typing in the thread menu chooses a thread", async () => {
    await press("t", "i", "n", "d", "e");
    assert.match(await text("#thread option:checked"), /^indexer --all 21/);
    assert.equal(await page.inputValue("#event"), "cpu-clock");
    assert.equal(await page.getAttribute("#invert", "aria-pressed"), "false");
    await press("Escape");
  });

  await step("a double click keeps its box, and the tooltip follows the event", async () => {
    await page.setViewportSize({ width: 960, height: 650 });
    const { x, y } = await findBox("load");
    await page.mouse.dblclick(x, y, { delay: 60 });
    assert.equal(await text("#reset-zoom"), "load");
    assert.deepEqual((await tooltipAt(x, y)).slice(0, 2), ["load", "30.0% · 300 ms · 300 samples"]);
    await press("Escape");
    await page.mouse.move(x, y);
    await press("e");
    assert.match(await text("#tooltip"), /^store\d/);
  });

  await step("a small window has a usable table", async () => {
    const table = await page.locator("#functions").boundingBox();
    assert.ok(table.height >= 150 && table.y + table.height <= 650, JSON.stringify(table));
    await page.setViewportSize({ width: 1280, height: 800 });
  });

  await step("a name in the table can be selected", async () => {
    await page.dblclick("#function-rows .name[title=scan]", {
      position: { x: 8, y: 12 },
      delay: 60,
    });
    assert.equal(await text("#details h2"), "scan");
    assert.equal(await page.evaluate(() => String(getSelection()).trim()), "scan");
  });

  await step("lanes show each state where it was, and choose a thread", async () => {
    const states = [];
    for (const across of [0.15, 0.4, 0.55, 0.9]) states.push(await laneColor(0, across));
    assert.deepEqual(states, ["running", "blocked", "preempted", "running"]);
    assert.deepEqual([await laneColor(2, 0.27), await laneColor(2, 0.45)], ["page", "running"]);
    assert.deepEqual((await tooltipAt(...(await laneAt(0)))).slice(0, 2), [
      "app 10",
      "running 600 ms · preempted 100 ms · blocked 200 ms",
    ]);
    await page.fill("#search", "scan");
    assert.deepEqual([await laneColor(0, 0.05), await laneColor(0, 0.9)], ["found", "running"]);
    await page.fill("#search", "");
    await page.mouse.click(...(await laneAt(2)));
    assert.equal(await totalOf("index"), 100);
    await page.selectOption("#lane-kind", "process");
    assert.deepEqual((await tooltipAt(...(await laneAt(0)))).slice(0, 2), [
      "app 10",
      "running 700 ms · preempted 100 ms · blocked 600 ms",
    ]);
  });

  await step("a lane has its process's life and arguments", async () => {
    const colors = [];
    for (const across of [0.2, 0.27, 0.63, 0.7]) colors.push(await laneColor(2, across));
    assert.deepEqual(colors, [undefined, "page", "page", undefined]);
    const [label, , , ...life] = await tooltipAt(...(await laneAt(2)));
    assert.equal(label, "indexer --all 21");
    assert.deepEqual(life, [
      "The process started at 0.250 s and ended at 0.650 s",
      "indexer --all '<b>x'",
    ]);
  });

  await step("marks and pauses lie on the timeline", async () => {
    const { x, y, width } = await page.locator("#timeline").boundingBox();
    assert.deepEqual(await tooltipAt(x + 0.3 * width, y + 20), ["<b>loaded", "mark at 0.3000 s"]);
    assert.deepEqual(await tooltipAt(x + 0.65 * width, y + 20), [
      "paused",
      "nothing was sampled from 0.6000 s to 0.7000 s",
    ]);
    assert.deepEqual(await tooltipAt(x + 0.1 * width, y + 20), []);
  });

  await step("the stack chart keeps the order of time", async () => {
    await page.selectOption("#event", "wall-clock");
    await page.click("#chart");
    assert.match(await text("#summary"), /^app 10, the busiest of 3/);
    const { x, y, width } = await page.locator("#flame-canvas").boundingBox();
    const boxes = [];
    for (const across of [0.05, 0.2, 0.4, 0.55, 0.65, 0.75]) {
      const [name, , , time] = await tooltipAt(x + across * width, y + 4 * 18 + 9);
      boxes.push(name && `${name} ${time.match(/[\d.]+/g).map((at) => Number(at).toFixed(2))}`);
    }
    assert.deepEqual(boxes, [
      "scan 0.00,0.15",
      "operator new 0.15,0.30",
      "[blocked] 0.30,0.50",
      "[preempted] 0.50,0.60",
      undefined,
      "write 0.70,0.80",
    ]);
  });

  await step("a function's lines follow the phase, and have no source unasked", async () => {
    const lines = () =>
      read("#details .line", (rows) =>
        rows.map((row) => `${row.lastChild.textContent} ${row.querySelector("b").textContent}`),
      );
    await clickBox("load");
    assert.deepEqual(
      (await lines()).map((line) => line.replace(/^.*:/, "")),
      ["11 15.0%", "12 15.0%"],
    );
    await dragOver(0.001, 0.1);
    assert.deepEqual(
      (await lines()).map((line) => line.replace(/^.*:/, "")),
      ["11 50.0%"],
    );
  });
}

function source() {
  return check("source stands beside its lines' shares", async () => {
    await page.fill("#search", "^work$");
    await page.click("#function-rows .row");
    const rows = await read("#details .line.source", (all) =>
      all.map((row) => [row.lastChild.textContent, parseFloat(row.firstChild.textContent)]),
    );
    const [hottest] = rows.filter(([, share]) => share).sort((a, b) => b[1] - a[1]);
    assert.match(hottest[0], /BURN\(6 \* tenth\)/);
    assert.ok(rows.some(([line]) => line.includes("void work(")));
  });
}

await { clicking, waits, hostile, empty, large, threads, habits, source }[process.argv[2]]();
await browser.close();
