// Opens a report in the Chromium that PATH or $CHROMIUM leads to, with no network.

import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export function launch() {
  const found = () => String(execFileSync("sh", ["-c", "command -v chromium"])).trim();
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? found(),
    args: ["--disable-gpu", "--disable-quic"],
  });
}

/** `problems` gathers script errors, dialogs, and requests for anything but the report. */
export async function open(browser, path, options = {}) {
  const url = pathToFileURL(path).href;
  const viewport = { width: 1280, height: 800 };
  const page = await browser.newPage({ viewport, offline: true, ...options });
  const problems = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.url() === url || problems.push(request.url()));
  page.on("dialog", (dialog) => {
    problems.push(dialog.message());
    dialog.dismiss();
  });
  await page.goto(url);
  await page.waitForSelector(path.endsWith(".svg") ? "#search" : "body[data-state=ready]");
  await painted(page);
  return { page, problems };
}

/** An input is handled before one paint, and what it changed is drawn before the next. */
export function painted(page) {
  return page.evaluate(async () => {
    for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame);
  });
}
