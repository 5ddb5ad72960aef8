// What the dashboard says about locks, also on a busy service.

import assert from "node:assert/strict";
import { filter } from "./dashboard.js";
import { eventually, panel, range, repeat, scenario, shows, signIn } from "./support.js";

const lockNames = (page) => page.locator(".lock h3");

scenario("among 3,000 locks the totals are true, the longest queues lead, and a search finds all", async (start) => {
  const { call, queue, hold, open } = await start();
  await repeat(60, (batch) => {
    const names = range(50).map((number) => `job:${1000 + 50 * batch + number}`);
    return call("POST", "/multi-locks", { names, ttl: "10m", owner: "worker" });
  });
  const hers = ["a:first", "job:1500b", "job:3500b", "zebra"];
  for (const name of hers) await hold(name, { owner: "Grace Hopper" });
  for (const [name, length] of Object.entries({ "job:1000": 1, "job:1001": 3, "job:1002": 9, zebra: 25 })) {
    await repeat(length, (number) => queue(name, `waiter ${number}`));
  }
  const page = await open();
  await shows(page.locator(".figures b"), ["3,004", "38", "0", "0"]);
  await shows(lockNames(page), ["zebra", "job:1002", "job:1001", "job:1000", "a:first"]);

  await page.keyboard.press("/");
  await page.keyboard.type("ce hop");
  await shows(lockNames(page), ["zebra", ...hers.slice(0, 3)]);
  await panel(page, "Locks").getByText("4 found").waitFor();
  await page.getByRole("searchbox").fill("500B");
  await shows(lockNames(page), hers.slice(1, 3));

  await page.getByRole("searchbox").fill("");
  await page.getByRole("link", { name: "All locks", exact: true }).click();
  const jobs = (from, count) => range(count).map((number) => `job:${from + number}`);
  await shows(lockNames(page), ["zebra", "job:1002", "job:1001", "job:1000", "a:first", ...jobs(1003, 46)]);
  await page.getByRole("link", { name: "Next page" }).click();
  await shows(lockNames(page), jobs(1049, 50));
});

scenario("a lock's page has its holder, its whole queue, its history and a timeline", async (start) => {
  const { call, hold, queue, open } = await start();
  for (const number of range(15)) {
    const { token } = await hold("org/deploy", { owner: `job ${number}`, history: "1d" });
    await call("DELETE", "/locks/org%2Fdeploy", { token });
  }
  await hold("org/deploy", { owner: "current" });
  const { items } = await call("GET", "/events?name=org%2Fdeploy");
  await repeat(200, async (number) => call("DELETE", `/locks/${number}`, { token: (await hold(number)).token }));
  const page = await open("/#/locks");
  await page.getByRole("link", { name: "org/deploy" }).click();

  await shows(panel(page, "Holders").locator(".owner"), ["current"]);
  await panel(page, "Timeline").locator('[data-state="held"]').waitFor();
  await panel(page, "Timeline").getByTitle("job 14: released").waitFor({ state: "attached" });
  const times = () =>
    panel(page, "History")
      .locator("time")
      .evaluateAll((all) => all.map((time) => time.dateTime));
  const instants = items.map((event) => event.at);
  await eventually(times, instants.slice(0, 25));
  await panel(page, "History").getByRole("link", { name: "Older" }).click();
  await eventually(times, instants.slice(25));

  await repeat(120, (number) => queue("org/deploy", `waiter ${number}`));
  await queue("org/deploy", "last");
  await queue("org/deploy", "hotfix", { priority: 5 });
  const waiters = panel(page, "Queue").locator(".waiter");
  await waiters.first().getByText("priority 5").waitFor();
  assert.match(await waiters.first().textContent(), /^1hotfix/);
  await panel(page, "Queue").getByRole("link", { name: "Next page" }).click();
  await eventually(() => waiters.count(), 22);
  assert.match(await waiters.last().textContent(), /^122last/);
});

scenario("a hold that was cut short stays on show after other events, and a gap is admitted", async (start) => {
  const { call, hold, open } = await start();
  await hold("deploy", { owner: "stuck" });
  await call("POST", "/locks/deploy/evict", { all: true });
  await repeat(350, (number) => hold(`job:${number}`));
  const page = await open();
  await page.getByRole("link", { name: "Holds cut short" }).click();
  await shows(page.locator("tbody .marked"), ["evicted"]);
  await page.getByRole("link", { name: "deploy" }).click();
  await shows(panel(page, "History").locator("tbody .marked"), ["evicted", "granted"]);
  await panel(page, "History").getByText("Older events may be gone").waitFor();
});

scenario("times follow the store's clock, whatever the device's says", async (start) => {
  const { call, hold, open } = await start();
  await call("PUT", "/stock/mug", { quantity: 1 });
  await call("POST", "/reservations", { items: [{ sku: "mug" }], ttl: "10m" });
  const page = await open("/#/stock/mug");
  await page.clock.setSystemTime(Date.now() + 3 * 86_400_000);
  await page.reload();
  await page.getByText(/^(10m|9m \d+s) left$/).waitFor();

  await hold("deploy");
  await page.getByRole("link", { name: "Locks", exact: true }).click();
  await page.getByText(/^9m \d+s left$/).waitFor();
  const share = () => page.locator(".holder i").evaluate((bar) => Number.parseFloat(bar.style.width));
  const before = await share();
  assert.ok(before > 90);
  await eventually(async () => (await share()) < before, true);
});

scenario("pools and latches are shown, and an admin freezes and lifts", async (start) => {
  const { call, hold, open } = await start();
  await call("PUT", "/pools/staging", { members: ["blue", "green"] });
  await call("POST", "/pools/staging/acquire", { member: "green", owner: "review 7", ttl: "10m" });
  await call("PUT", "/latches/shards", { count: 8 });
  const page = await open("/#/pools");
  await shows(page.locator(".members li"), ["greenreview 7", "bluefree"]);
  await page.getByRole("link", { name: "staging" }).click();
  await panel(page, "Pool").getByText("1 of 2 free").waitFor();
  await page.getByRole("link", { name: "Latches" }).click();
  await page.getByRole("row", { name: "shards 8 to go" }).waitFor();

  await page.getByRole("link", { name: "Freezes" }).click();
  await page.getByRole("button", { name: "Freeze…" }).click();
  await page.getByLabel("Names that start with").fill("prod/ ");
  await page.getByLabel("Reason").fill("Incident 12");
  await page.getByLabel("For how long").fill("2");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").getByRole("alert").getByText("ttl").waitFor();
  await page.getByLabel("For how long").fill("2h");
  await page.keyboard.press("Enter");
  await page.locator(".freeze", { hasText: "Incident 12" }).waitFor();
  await assert.rejects(hold("prod/api"), /Incident 12/);

  const granted = hold("prod/api", { wait: "1m" });
  await page.getByRole("link", { name: "Overview" }).click();
  await page.locator(".lock", { hasText: "prod/api" }).getByText("frozen").waitFor();
  await page.getByRole("button", { name: "Lift prod/" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Lift" }).click();
  await granted;
  await panel(page, "Freezes").waitFor({ state: "detached" });
});

scenario("a freeze is planned, and lifting one spares a colleague's newer freeze", async (start) => {
  const { call, open } = await start();
  await call("PUT", "/freezes/prod:", { reason: "Holiday", ttl: "1h" });
  const page = await open("/#/freezes");
  await page.getByRole("button", { name: "Lift prod:" }).click();
  await call("PUT", "/freezes/prod:", { reason: "Incident 13", ttl: "1h" });
  await page.getByLabel("Note").fill("Back early");
  await page.getByRole("dialog").getByRole("button", { name: "Lift" }).click();
  await page.locator(".freeze", { hasText: "Holiday" }).waitFor({ state: "detached" });
  await page.locator(".freeze", { hasText: "Incident 13" }).waitFor();

  await page.getByRole("button", { name: "Freeze…" }).click();
  await page.getByLabel("Names that start with").fill("prod:*");
  await page.getByLabel("Reason").fill("Sale");
  await page.getByLabel("Starting at").fill(new Date(Date.now() + 7 * 86_400_000).toISOString().slice(0, 16));
  await page.getByRole("dialog").getByRole("button", { name: "Freeze" }).click();
  await page.getByRole("dialog").getByRole("alert").getByText("no pattern").waitFor();
  await page.getByLabel("Names that start with").fill("prod:");
  await page.keyboard.press("Enter");
  await page.locator(".freeze", { hasText: "Sale" }).getByText("planned").waitFor();

  await page.getByRole("link", { name: "Events" }).click();
  await page.getByRole("row", { name: /lifted prod:.*Holiday.*Back early/ }).waitFor();
});

scenario(
  "a lock shows all of its freezes, and a pool its taken members, its waiters and its freezes",
  async (start) => {
    const { call, open } = await start();
    await call("PUT", "/pools/test:phones", { size: 150 });
    const taking = { member: "140", ttl: "10m" };
    await call("POST", "/pools/test:phones/acquire", { ...taking, owner: "ann" });
    const waiting = { ...taking, owner: "bob", token: "bob", wait: "1ms", keep_place: "1m" };
    await assert.rejects(call("POST", "/pools/test:phones/acquire", waiting), /waiting/);
    const starts_at = new Date(Date.now() + 86_400_000).toISOString();
    await call("PUT", "/freezes/test:", { reason: "Audit", ttl: "1h" });
    await call("PUT", "/freezes/test:", { reason: "Holiday", ttl: "1h", starts_at });
    await call("PUT", "/freezes/test:phones", { reason: "Repair", ttl: "2h" });
    await call("PUT", "/freezes/test:phones:old", { reason: "Not this pool", ttl: "1h" });
    const page = await open("/#/pools");
    const reasons = page.locator(".freeze .who > bdi");
    await shows(reasons, ["Audit", "Holiday", "Repair"]);
    await shows(page.locator(".members li").first(), ["140ann"]);
    await shows(page.locator(".pool .title .badge"), ["149 of 150 free", "1 waiting"]);
    await shows(page.locator(".waiter .owner"), ["bob"]);

    await page.getByRole("link", { name: "test:phones" }).click();
    await shows(panel(page, "Freezes").locator(".badge"), ["frozen", "planned", "frozen"]);
    await shows(reasons, ["Audit", "Holiday", "Repair"]);
    await shows(page.locator(".members li").first(), ["140ann"]);
    await panel(page, "Pool").getByRole("link", { name: "Next page" }).click();
    await eventually(() => page.locator(".members li").count(), 50);
  },
);

scenario("a warning about a change stays on the screen until it is closed", async (start) => {
  const { open } = await start();
  const page = await open("/#/freezes");
  await page.getByRole("button", { name: "Freeze…" }).click();
  await page.getByLabel("Names that start with").fill("<b>$STAGE");
  await page.getByLabel("Reason").fill("Incident 14");
  await page.keyboard.press("Enter");
  const dialog = page.getByRole("dialog", { name: "Froze <b>$STAGE" });
  await dialog.getByRole("alert").getByText('`prefix` "<b>$STAGE"').waitFor();
  await page.locator(".freeze", { hasText: "Incident 14" }).waitFor();
  await dialog.getByRole("button", { name: "Close" }).click();
  await dialog.waitFor({ state: "hidden" });
});

scenario("events have filters and older pages, and both are in the address", async (start) => {
  const { url, call, hold, open } = await start({ key: "admin", keys: [{ name: "ci", role: "write" }] });
  await hold("deploy");
  await call("POST", "/locks/deploy/evict", { all: true });
  await fetch(`${url}/locks/deploy:eu`, { method: "POST", headers: { Authorization: "Bearer ci-key" } });
  await repeat(100, (number) => hold(`job:${number}`));
  const page = await open("/#/events");
  await signIn(page, "admin");
  const names = page.locator("tbody .name");
  await page.getByRole("link", { name: "Older" }).click();
  await shows(names, ["deploy:eu", "deploy", "deploy"]);

  await filter(page, { Actor: "ci" });
  await shows(names, ["deploy:eu"]);
  assert.equal(new URL(page.url()).hash, "#/events?actor=ci");
  await filter(page, { Actor: "", Prefix: "dep", Type: "granted" });
  await shows(names, ["deploy:eu", "deploy"]);
  await filter(page, { Lock: "deploy" });
  await page.getByRole("alert").getByText("cannot go with").waitFor();
  await filter(page, { Prefix: "", Since: "1h" });
  await shows(names, ["deploy"]);
  await filter(page, { Until: "30m" });
  await page.getByText("No such event is kept").waitFor();

  await page.goBack();
  await shows(names, ["deploy"]);
  assert.equal(await page.getByLabel("Until").inputValue(), "");
  await page.reload();
  await shows(names, ["deploy"]);
  assert.equal(await page.getByLabel("Type").inputValue(), "granted");
});
