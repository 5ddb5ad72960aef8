// What the dashboard's search finds, and in which order.

import assert from "node:assert/strict";
import { panel, range, repeat, scenario, shows, signIn } from "./support.js";

scenario("an exact match is first, and free locks, pools and latches are found", async (start) => {
  const { call, hold, queue, open } = await start();
  const earlier = range(25).map((number) => `a${10 + number}:web`);
  await call("POST", "/multi-locks", { names: [...earlier, "web"], ttl: "10m" });
  await queue("a10:web", "next");
  await call("PUT", "/stock", { items: [...earlier, "web"].map((sku) => ({ sku, quantity: 1 })) });
  for (const name of ["old-WEB", "web", "other"]) {
    await call("PUT", `/latches/${name}`, { count: 1 });
    await call("PUT", `/pools/${name}:hosts`, { size: 1 });
  }
  for (const name of ["nightly", "report:nightly"]) {
    await call("DELETE", `/locks/${name}`, { token: (await hold(name, { history: "1d" })).token });
  }
  await hold("a:nightly");
  const page = await open("/#/?search=web");
  const names = (title) => panel(page, title).locator(".name:not(.members *)");
  await shows(names("Locks"), ["web", ...earlier.slice(0, 20)]);
  await shows(names("Stock"), ["web", ...earlier.slice(0, 20)]);
  await shows(names("Pools"), ["old-WEB:hosts", "web:hosts"]);
  await shows(names("Latches"), ["web", "old-WEB"]);
  await page.getByRole("link", { name: "Latches", exact: true }).click();
  await shows(names("Latches that match"), ["web", "old-WEB"]);

  for (const tab of ["Overview", "Locks"]) {
    await page.getByRole("navigation").getByRole("link", { name: tab }).click();
    await page.getByRole("searchbox").fill("nightly");
    await shows(page.locator(".lock .title"), ["nightlyno holder", "a:nightlyexclusive"]);
    await shows(names("Other locks with history"), ["report:nightly"]);
  }
  // This is no legal name, but it can be part of one.
  await hold("v1.2");
  await page.getByRole("searchbox").fill(".");
  await shows(page.locator(".lock h3"), ["v1.2"]);
});

scenario("an owner past a lock's first 100 holders or waiters is shown", async (start) => {
  const { hold, queue, open } = await start({ key: "admin", keys: [{ name: "db", role: "read", prefixes: ["db"] }] });
  await repeat(100, (number) => hold("db", { mode: "shared", owner: `reader ${number}` }));
  await hold("db", { mode: "shared", owner: "Ada" });
  await repeat(104, (number) => queue("db", `writer ${number}`));
  await queue("db", "Grace");
  const page = await open();
  await signIn(page, "db-key");
  await page.getByRole("searchbox").fill("grace");
  await shows(page.locator(".waiter :is(.place, .owner)"), ["105", "Grace"]);
  await page.getByRole("searchbox").fill("ada");
  await shows(page.locator(".holder .owner"), ["Ada"]);

  // Once the grant has left the events, the page can only say where the match is.
  await page.route(/\/events\?/, (route) => route.fulfill({ json: { items: [], next_cursor: null } }));
  await page.reload();
  await page.getByText("The match is a holder past the first 100").waitFor();
  assert.equal(await page.getByText("Ada", { exact: true }).count(), 0);
});
