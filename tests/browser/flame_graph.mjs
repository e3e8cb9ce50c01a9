// Clicks through the pictures that test_report_formats.py writes.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch, open, painted } from "./browser.mjs";

const browser = await launch();
after(() => browser.close());

function box(page, name) {
  return page.locator("#boxes g").filter({ has: page.locator("title", { hasText: new RegExp(`^${name}\n`) }) });
}

async function width(page, name) {
  return Number(await box(page, name).locator("rect").getAttribute("width"));
}

test("it fills the window, and opens at its roots under the header", async () => {
  const { page, problems } = await open(browser, "flame.svg");
  assert.ok((await width(page, "all")) > 1230);
  const [root, title] = await Promise.all([box(page, "all"), page.locator("#title")].map((at) => at.boundingBox()));
  assert.ok(root.y > 600 && root.y < 800 && title.y > 0 && title.y < 30);
  await page.setViewportSize({ width: 700, height: 800 });
  await painted(page);
  assert.ok((await width(page, "all")) < 700);
  assert.deepEqual(problems, []);
});

test("a warning can be read to its end in a narrow window", async () => {
  const { page, problems } = await open(browser, "warned.svg");
  for (const pixels of [700, 360, 1600]) {
    await page.setViewportSize({ width: pixels, height: 800 });
    await painted(page);
    const [text, right, spare] = await page.$eval(".warning", (warning) => {
      const range = document.createRange();
      range.selectNodeContents(warning);
      const [ink, all] = [range, document.documentElement].map((at) => at.getBoundingClientRect());
      return [warning.textContent, ink.right, all.bottom - ink.bottom];
    });
    assert.equal(text, `Warning: ${"<b>many</b> words ".repeat(20)}end`);
    assert.ok(right <= pixels && spare > 0, `${pixels}: ${right}, ${spare}`);
  }
  assert.deepEqual(problems, []);
});

test("pointing describes, clicking zooms, and Escape or the link returns", async () => {
  const { page, problems } = await open(browser, "flame.svg");
  const [whole, before] = [await width(page, "all"), await width(page, "parse")];
  await box(page, "parse").hover();
  assert.match(await page.locator("#status").textContent(), /^parse — 40.0%, 400 ms in 400 samples/);
  for (const leave of [() => page.keyboard.press("Escape"), () => page.click("#reset")]) {
    await box(page, "parse").click();
    assert.equal(await width(page, "parse"), whole);
    assert.equal(await width(page, "main"), whole);
    assert.ok(Math.abs((await width(page, "skip")) - whole / 4) < 1);
    assert.equal(await box(page, "qsort").isVisible(), false);
    await leave();
    assert.equal(await width(page, "parse"), before);
  }
  assert.deepEqual(problems, []);
});

test("search counts nested matches once", async () => {
  const { page, problems } = await open(browser, "flame.svg");
  await page.keyboard.press("/");
  await page.keyboard.type("^(walk|skip)$");
  assert.equal(await page.locator("#found").textContent(), "Matched 45.0%");
  assert.equal(await page.locator(".found").count(), 4);
  await page.keyboard.type("(");
  assert.equal(await page.locator("#found").textContent(), "No match");
  await page.keyboard.press("Escape");
  assert.equal(await page.locator("#found").textContent(), "");
  assert.deepEqual(problems, []);
});

test("hostile names stay text, inside their boxes", async () => {
  const { page, problems } = await open(browser, "hostile.svg");
  const overflowing = await page.$$eval("#boxes text", (labels) =>
    labels.filter((label) => label.getBBox().width > label.previousSibling.getBBox().width).length);
  assert.equal(overflowing, 0);
  await box(page, "</script>.*").first().click();
  assert.match(await box(page, "</script>.*").first().locator("text").textContent(), /alert\(1\)/);
  assert.deepEqual(problems, []);
});
