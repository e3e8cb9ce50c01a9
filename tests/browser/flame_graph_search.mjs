// Searches the story.svg and diff.svg that test_html.py writes.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { launch, open, painted } from "./browser.mjs";

const browser = await launch();
after(() => browser.close());

function zoomTo(page, name) {
  const title = page.locator("title", { hasText: new RegExp(`^${name}\n`) });
  return page.locator("#boxes g").filter({ has: title }).click();
}

async function search(page, query) {
  await page.fill("#search", query);
  return page.textContent("#found");
}

test("search reads as in the viewer, counts the zoom, and lives in the address", async () => {
  const { page, problems } = await open(browser, "story.svg");
  for (const [query, share] of JSON.parse(readFileSync("searches.json", "utf8"))) {
    assert.equal((await search(page, query)).match(/[\d.]+%/)?.[0] ?? null, share, query);
  }
  assert.equal(await search(page, "scan|index$"), "Matched 45.0%");
  await zoomTo(page, "load");
  assert.equal(await page.textContent("#found"), "Matched 50.0% of the zoom");
  await page.reload();
  assert.equal(await page.textContent("#found"), "Matched 50.0% of the zoom");
  await page.goBack();
  await painted(page);
  assert.equal(await page.textContent("#found"), "Matched 45.0%");
  assert.deepEqual(problems, []);
});

test("a comparison gives old and new, and a narrow header does not overprint", async () => {
  const { page, problems } = await open(browser, "diff.svg", {
    viewport: { width: 700, height: 500 },
  });
  assert.equal(await search(page, "parse"), "Matched old 20.0%, new 60.0%");
  await zoomTo(page, "read");
  assert.equal(await page.textContent("#found"), "Matched old 50.0%, new 75.0% of the zoom");
  for (const pointed of [true, false]) {
    if (!pointed) await page.mouse.move(1, 1);
    for (const pair of [
      ["#title", "#reset"],
      ["#status", "#found"],
    ]) {
      const [left, right] = await Promise.all(pair.map((id) => page.locator(id).boundingBox()));
      assert.ok(left.x + left.width <= right.x, `${pair}`);
    }
  }
  assert.deepEqual(problems, []);
});
