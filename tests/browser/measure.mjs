// usage: node tests/browser/measure.mjs REPORT.html
// Prints the processor time that the page's main thread takes for each kind of step.

import { launch, open, painted } from "./browser.mjs";

const REPEATS = 10;

const browser = await launch();
const { page, problems } = await open(browser, process.argv[2]);
const session = await page.context().newCDPSession(page);
await session.send("Performance.enable", { timeDomain: "threadTicks" });

async function busyMilliseconds() {
  const { metrics } = await session.send("Performance.getMetrics");
  return 1000 * metrics.find(({ name }) => name === "TaskDuration").value;
}

async function measure(name, step, undo) {
  const times = [];
  for (let i = 0; i < REPEATS; i++) {
    const before = await busyMilliseconds();
    await step(i);
    await painted(page);
    times.push((await busyMilliseconds()) - before);
    await undo?.();
    await painted(page);
  }
  times.sort((a, b) => a - b);
  const [median, worst] = [times[REPEATS / 2], times.at(-1)].map((time) => time.toFixed(0));
  console.log(`${name.padEnd(12)} median ${median} ms, worst ${worst} ms`);
}

const flame = await page.locator("#flame").boundingBox();
const timeline = await page.locator("#timeline").boundingBox();
const { mouse, keyboard } = page;

await measure("hover", (i) => mouse.move(flame.x + 100 * i + 5, flame.y + 150));
await measure("scroll", (i) => mouse.wheel(0, i % 2 ? -100 : 100));
await measure("zoom", (i) => mouse.click(flame.x + 300, flame.y + (i % 2 ? 10 : 170)));
const invert = () => keyboard.press("i");
await measure("invert", invert, invert);
const chart = () => keyboard.press("c");
await measure("chart", chart, chart);
const lanes = await page.locator("#lanes").boundingBox();
await measure("choose lane", () => mouse.click(lanes.x + 400, lanes.y + 24));
await measure("scroll lanes", () => mouse.wheel(0, 300));
await measure("search", (i) => page.fill("#search", i % 2 ? "" : String(i)));
await mouse.move(timeline.x + 5, timeline.y + 20);
await mouse.down();
await measure("drag", (i) => mouse.move(timeline.x + 120 * (i + 1), timeline.y + 20));
await mouse.up();

await page.reload();
await page.waitForSelector("body[data-state=ready]");
await painted(page);
console.log(`open         ${(await page.evaluate(() => performance.now())).toFixed(0)} ms elapsed`);
await browser.close();
if (problems.length) throw new Error(problems.join("\n"));
