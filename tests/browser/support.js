// A real service and headless Chromium. Whatever is started here ends with its test.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const BINARY = join(import.meta.dirname, "../../target/debug/lockstock");

export function scratchFolder(t) {
  const folder = mkdtempSync(join(tmpdir(), "lockstock-"));
  t.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Starts the service. Its `call` sends `key`, if there is one. */
export async function serve(t, { key, flags = [] } = {}) {
  const all = ["serve", "--listen", "127.0.0.1:0", "--log-level", "error", ...flags];
  const env = { LOCKSTOCK_DATA_DIR: scratchFolder(t), ...(key && { LOCKSTOCK_API_KEY: key }) };
  const child = spawn(BINARY, all, { env, stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => child.kill("SIGKILL"));
  const [line] = await once(createInterface(child.stdout), "line");
  const url = line.match(/listens on (\S+),/)[1];
  async function call(method, path, body) {
    const headers = key ? { Authorization: `Bearer ${key}` } : {};
    const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
    return response.json();
  }
  return { url, call, child };
}

export function launchBrowser() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath });
}

/** Opens a page, and fails the test on a script error, a policy violation or a request to anywhere else. */
export async function visit(t, browser, url, settings = {}) {
  const page = await browser.newPage(settings);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  const isForeign = (address) => address.origin !== new URL(url).origin;
  await page.route(isForeign, (route) => {
    faults.push(route.request().url());
    return route.abort();
  });
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  return page;
}
