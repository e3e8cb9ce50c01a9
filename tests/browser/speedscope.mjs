// Loads the files that test_timed_formats.py writes into speedscope itself.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "./browser.mjs";

const speedscope = new URL("../../node_modules/speedscope/dist/release/index.html", import.meta.url);
const browser = await launch();
after(() => browser.close());

/** The title of the profile that opens, and the cells of its "Sandwich" table. */
async function load(path) {
  const page = await browser.newPage({ offline: true, viewport: { width: 640, height: 320 } });
  const problems = [];
  page.setDefaultTimeout(60_000);
  page.on("dialog", (dialog) => {
    problems.push(dialog.message());
    dialog.dismiss();
  });
  await page.goto(speedscope.href);
  await page.setInputFiles("input[type=file]", path);
  await page.getByText("Sandwich").click();
  await page.waitForSelector("tr td:visible");
  const rows = await page.$$eval("tr:has(td):visible", (all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));
  assert.deepEqual(problems, []);
  const text = await page.textContent("body");
  await page.close();
  return { text, rows: Object.fromEntries(rows.map(([total, self, name]) => [name, { total, self }])) };
}

test("its own format", async () => {
  const { text, rows } = await load("out.speedscope.json");
  assert.match(text, /app \(tid 10\)/);
  assert.deepEqual(rows.parse, { total: "300.00ms (75%)", self: "200.00ms (50%)" });
  assert.deepEqual(rows["[truncated]"], { total: "100.00ms (25%)", self: "0.00ns (<0.01%)" });
});

test("the output of script", async () => {
  const { text, rows } = await load("out.script");
  assert.match(text, /app.*tid: 10/);
  assert.deepEqual(Object.keys(rows).sort(), ["[truncated]", "asm", "main", "parse", "skip"]);
});
