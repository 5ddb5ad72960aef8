// A real service and headless Chromium. Whatever is started here ends with its test.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { postgresStore } from "./postgres.js";

const BINARY = join(import.meta.dirname, "../../target/debug/lockstock");
const PAGES = join(import.meta.dirname, "../../src/server/pages");
const PATIENCE_MS = 20_000;

export const SUB_PATH = "/tools/lockstock";
export const PHONE = { viewport: { width: 360, height: 700 }, isMobile: true, hasTouch: true };

const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
after(() => browser.close());

/**
 * Runs a test twice: on the embedded store, and on PostgreSQL behind a proxy's sub-path. `start` takes the settings of
 * `serve`.
 */
export function scenario(name, body) {
  test(name, (t) => body((settings) => serve(t, settings)));
  test(`${name}, on PostgreSQL under a sub-path`, (t) =>
    body(async (settings) => serve(t, { store: await postgresStore(), ...settings, subPath: SUB_PATH })));
}

/**
 * Starts the service. With `key` it needs keys, and `call` sends that one, an admin's. `keys` are the entries of its
 * keys file, each with the secret `NAME-key`. `store` has the flags of another store than the embedded one.
 */
export async function serve(t, { key, keys, subPath, store } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "lockstock-"));
  const keysFile = join(folder, "keys.toml");
  const writeKeys = (entries) => writeFileSync(keysFile, entries.map(keyEntry).join(""));
  const flags = ["--listen", "127.0.0.1:0", "--log-level", "error"];
  flags.push(...(store ?? ["--data-dir", join(folder, "data")]));
  if (keys) {
    writeKeys(keys);
    flags.push("--keys-file", keysFile);
  }
  const env = key ? { LOCKSTOCK_API_KEY: key } : {};
  const child = spawn(BINARY, ["serve", ...flags], { env, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(child, "exit");
  t.after(async () => {
    child.kill("SIGKILL");
    await exited;
    rmSync(folder, { recursive: true });
  });
  const [line] = await once(createInterface(child.stdout), "line");
  const direct = line.match(/listens on (\S+),/)[1];
  const url = subPath ? await proxy(t, direct, subPath) : direct;

  async function call(method, path, body) {
    const headers = key ? { Authorization: `Bearer ${key}` } : {};
    const response = await fetch(direct + path, { method, headers, body: JSON.stringify(body) });
    const answer = response.status === 204 ? null : await response.json();
    assert.ok(response.ok, `${method} ${path}: ${answer?.detail}`);
    return answer;
  }
  return {
    url,
    child,
    call,
    replaceKeys(entries) {
      writeKeys(entries);
      child.kill("SIGHUP");
    },
    open: (path = "/", settings = {}) => visit(t, url, path, settings),
    hold: (name, fields) => call("POST", `/locks/${encodeURIComponent(name)}`, { ttl: "10m", ...fields }),
    /** Joins a lock's queue, and keeps the place for a minute without a request that waits. */
    async queue(name, owner, fields) {
      const asked = { token: encodeURIComponent(owner), owner, ttl: "10m", wait: "1ms", keep_place: "1m", ...fields };
      await assert.rejects(call("POST", `/locks/${encodeURIComponent(name)}`, asked), /waiting|frozen/);
    },
  };
}

function keyEntry({ name, ...fields }) {
  const sha256 = createHash("sha256").update(`${name}-key`).digest("hex");
  const lines = Object.entries({ name, sha256, ...fields }).map(([field, it]) => `${field} = ${JSON.stringify(it)}\n`);
  return `[[keys]]\n${lines.join("")}`;
}

/** Passes on what is under `subPath`, without it. As nginx does, it hangs up on the service when its caller does. */
async function proxy(t, target, subPath) {
  const server = createServer((incoming, outgoing) => {
    if (!incoming.url.startsWith(`${subPath}/`)) return outgoing.writeHead(404).end();
    const { method, headers } = incoming;
    const path = incoming.url.slice(subPath.length);
    const passed = request(target, { path, method, headers }, (answer) => {
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    });
    passed.on("error", () => outgoing.destroy());
    outgoing.on("close", () => outgoing.writableFinished || passed.destroy());
    incoming.pipe(passed);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}${subPath}`;
}

/** Opens a page, and fails the test on a script error, a policy violation or a request to anywhere else. */
async function visit(t, url, path, settings) {
  const page = await browser.newPage({ timezoneId: "UTC", ...settings });
  page.setDefaultTimeout(PATIENCE_MS);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  await page.route(
    (address) => !address.href.startsWith(`${url}/`),
    (route) => {
      faults.push(route.request().url());
      return route.abort();
    },
  );
  if (process.env.PAGES_FROM_DISK) await serveFromDisk(page);
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url + path);
  return page;
}

/** For trying a change to a script or a style without building the service. */
async function serveFromDisk(page) {
  const asset = /\/(assets|docs)\/(?!swagger-ui)(.+\.(?:js|css))$/;
  await page.route(asset, (route) => {
    const [, folder, file] = route.request().url().match(asset);
    return route.fulfill({ path: join(PAGES, folder === "docs" ? "docs" : "dashboard", file) });
  });
}

/** Waits until `read` gives `expected`, and otherwise fails with the difference. */
export async function eventually(read, expected) {
  const deadline = performance.now() + PATIENCE_MS;
  for (;;) {
    try {
      return assert.deepEqual(await read(), expected);
    } catch (error) {
      if (performance.now() > deadline) throw error;
      await sleep(50);
    }
  }
}

/** Waits until the elements have these texts. */
export const shows = (locator, texts) => eventually(() => locator.allTextContents(), texts);

export const panel = (page, name) => page.getByRole("region", { name, exact: true });

export const range = (count) => [...Array(count).keys()];

/** Calls `act` with each number below `count`, some at a time. */
export async function repeat(count, act) {
  const numbers = range(count).values();
  await Promise.all(
    range(32).map(async () => {
      for (const number of numbers) await act(number);
    }),
  );
}

export async function signIn(page, key) {
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
}
