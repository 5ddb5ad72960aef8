// What holds for every view of the dashboard: addresses, text, keys and outages.

import assert from "node:assert/strict";
import { exec } from "node:child_process";
import { promisify } from "node:util";
import { eventually, PHONE, panel, scenario, shows, signIn } from "./support.js";

const tab = (page, name) => page.getByRole("navigation").getByRole("link", { name });

scenario("each empty list offers a command that fills it, within the key's prefixes", async (start) => {
  const { open } = await start({ key: "admin", keys: [{ name: "ci", role: "write", prefixes: ["ci/"] }] });
  const page = await open();
  await signIn(page, "wrong");
  await page.getByText("This API key is not known").waitFor();
  await signIn(page, "ci-key");
  const env = { PATH: process.env.PATH, LOCKSTOCK_API_KEY: "ci-key" };
  for (const [section, made] of Object.entries({
    Locks: "deploy",
    Stock: "mug",
    Pools: "staging",
    Latches: "shards",
  })) {
    await tab(page, section).click();
    await page.getByRole("heading", { name: section, level: 1 }).waitFor();
    await promisify(exec)(await page.locator(".command code").textContent(), { env });
    await page.getByText(`ci/${made}`, { exact: true }).waitFor();
  }
  await page.goto(page.url().replace(/#.*/, "#/locks/secret"));
  await page.getByText("This cannot be shown").waitFor();
  await shows(page.locator("#status"), ["Live"]);
});

scenario("a reload or a copied address gives the same view, and Back the one before", async (start) => {
  const { url, call, hold, open } = await start();
  await hold("org/repo #1?", { owner: "me" });
  await hold("other");
  await call("PUT", "/stock/100%25%20wool", { quantity: 1 });
  const page = await open("/#/locks");
  await page.getByRole("searchbox").fill("repo #");
  await shows(page.locator(".lock h3"), ["org/repo #1?"]);
  await page.reload();
  await shows(page.locator(".lock h3"), ["org/repo #1?"]);
  assert.equal(await page.getByRole("searchbox").inputValue(), "repo #");

  await page.getByRole("link", { name: "org/repo" }).click();
  await page.getByRole("link", { name: "1h" }).click();
  await shows(page.locator(".segments [aria-current]"), ["1h"]);
  const copy = await open(page.url().slice(url.length));
  await shows(copy.locator("h1:visible, .segments [aria-current]"), ["org/repo #1?", "1h"]);
  assert.equal(await copy.title(), "org/repo #1? · Locks · Lockstock");
  await page.goBack();
  await page.goBack();
  await shows(page.locator(".lock h3"), ["org/repo #1?"]);

  await copy.goto(`${url}/#/stock/100%25%20wool`);
  await shows(copy.locator(".figures b"), ["1", "0", "1", "No cap"]);
  await copy.goto(`${url}/#/constructor`);
  await copy.getByText("There is no such page").waitFor();
});

scenario("long names and markup show whole and as text in every view, on a phone", async (start) => {
  const { url, call, hold, open } = await start();
  const names = ["eu", "us"].map((end) => `<img src=x>/?#%${"W".repeat(200)}-${end}`);
  const owner = `"><b id="markup">${"M".repeat(200)}</b>`;
  const [path, other] = names.map(encodeURIComponent);
  await call("PUT", `/pools/${other}`, { members: names });
  await call("POST", `/pools/${other}/acquire`, { owner, ttl: "10m" });
  await hold(names[0], { owner });
  for (const sku of [path, other]) await call("PUT", `/stock/${sku}`, { quantity: 1e15, reason: owner });
  await call("PUT", `/reservations/${path}`, { items: [{ sku: names[0] }], buyer: owner });
  await call("PUT", `/latches/${path}`, { count: 1 });
  await call("PUT", `/freezes/${path}`, { reason: owner, ttl: "1h" });
  const page = await open("/", PHONE);
  for (const place of ["Locks", "Stock", "Timeline", "Events"]) {
    const shown = async () => new Set(await panel(page, place).locator(".name").allInnerTexts());
    await eventually(async () => [...(await shown())].sort(), names);
  }

  const isCut = (text) => text.getBoundingClientRect().right > 360 || text.scrollWidth > text.clientWidth + 1;
  for (const view of [
    "",
    "locks",
    "stock",
    "pools",
    "freezes",
    "latches",
    "events",
    `stock/${path}`,
    `locks/${path}`,
  ]) {
    await page.goto(`${url}/#/${view}`);
    await page.locator(".name", { hasText: names[0] }).first().waitFor();
    for (const name of await page.locator(".name").all()) assert.equal(await name.evaluate(isCut), false, view);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, view);
    assert.equal(await page.locator("#tabs").evaluate(isCut), false, view);
    assert.equal(await page.locator('#markup, img[src="x"]').count(), 0, view);
  }
  await page.getByRole("button", { name: "Evict holder" }).click();
  await shows(page.locator("dialog dd"), [names[0], owner]);
  await page.getByRole("dialog").getByRole("button", { name: "Evict" }).click();
  await page.getByText("Nobody holds this lock").waitFor();
});

scenario("signing out, or a revoked key, clears the search and any dialog", async (start) => {
  const [ops, spare] = ["ops", "spare"].map((name) => ({ name, role: "admin" }));
  const { hold, open, replaceKeys } = await start({ key: "admin", keys: [ops, spare] });
  await hold("secret-project");
  const page = await open();
  const revoke = async () => {
    await page.getByRole("button", { name: "Evict holder" }).click();
    replaceKeys([spare]);
  };
  for (const leave of [() => page.getByRole("button", { name: "Sign out" }).click(), revoke]) {
    await signIn(page, "ops-key");
    await page.getByRole("searchbox").fill("secret");
    await page.getByText("1 found").waitFor();
    await leave();
    await shows(page.locator("#status"), ["Signed out"]);
    assert.equal(await page.getByRole("dialog").count(), 0);
    assert.equal(await page.locator("#search").inputValue(), "");
    assert.doesNotMatch(page.url() + (await page.content()), /secret/);
  }
});

scenario("a reader gets no button that changes anything, and is told when the service is gone", async (start) => {
  const { call, hold, open, child } = await start({ key: "admin", keys: [{ name: "viewer", role: "read" }] });
  await hold("deploy");
  await call("PUT", "/freezes/dep", { reason: "Holiday", ttl: "1h" });
  const page = await open("/#/locks/deploy");
  await signIn(page, "viewer-key");
  await panel(page, "Freezes").getByText("Holiday").waitFor();
  assert.deepEqual(await page.getByRole("button").allTextContents(), ["Sign out"]);
  child.kill("SIGKILL");
  await page.getByRole("alert").getByText("may be out of date").waitFor();
});

scenario("totals are asked for less often than lists, and nothing by a hidden tab", async (start) => {
  const { open } = await start();
  const page = await open();
  await page.getByText("No lock is held").waitFor();
  await page.clock.install();
  const asked = [];
  page.on("request", (request) => asked.push(request.url()));
  const count = (path) => asked.filter((url) => url.includes(path)).length;
  await eventually(() => count("/events") >= 3, true);
  assert.ok(count("/lock-totals") < count("/events"));

  const answered = page.waitForResponse(/\/events/);
  await page.evaluate(() => Object.defineProperty(document, "hidden", { get: () => window.isHidden }));
  await answered;
  await page.evaluate(() => Object.assign(window, { isHidden: true }) && undefined);
  const before = count("/whoami");
  await page.clock.runFor(60_000);
  await page.evaluate(() => fetch("healthz"));
  assert.equal(count("/whoami"), before);
});

scenario("short pages are joined, and the page recovers from a busy store and from an outage", async (start) => {
  const { call, open } = await start();
  const skus = ["a", "b", "c", "d", "e"];
  await call("PUT", "/stock", { items: skus.map((sku) => ({ sku, quantity: 1 })) });
  const page = await open("/#/latches");
  let refusals = [429];
  await page.route(/\/stock\?/, (route) => {
    const status = refusals.shift();
    if (status) return route.fulfill({ status, json: { detail: `The store says ${status}.` } });
    return route.continue({
      url: route
        .request()
        .url()
        .replace(/limit=\d+/, "limit=2"),
    });
  });
  await tab(page, "Stock").click();
  await shows(page.locator(".sku h3"), skus);

  for (const status of [429, 503]) {
    refusals = Array(1000).fill(status);
    await page.getByRole("alert").getByText(`The store says ${status}. What is shown may be out of date.`).waitFor();
    await shows(page.locator(".sku h3"), skus);
  }
  await call("DELETE", "/stock/a");
  refusals = [];
  await shows(page.locator(".sku h3"), skus.slice(1));
  await shows(page.locator("#status, #trouble"), ["Live", ""]);
});
