// The dashboard.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { launchBrowser, scratchFolder, serve, visit } from "./support.js";

const browser = await launchBrowser();
after(() => browser.close());

async function signIn(page, key) {
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
}

const lockNames = (page) => page.locator("#locks h3").allTextContents();

for (const key of [undefined, "the-key"]) {
  test(`a lock appears and is evicted by keyboard, ${key ? "with" : "without"} a key`, async (t) => {
    const { url, call } = await serve(t, { key });
    const page = await visit(t, browser, url);
    if (key) {
      await signIn(page, "wrong");
      await page.getByText("This API key is not known").waitFor();
      await signIn(page, key);
    }
    await page.getByText("No lock is held").waitFor();
    const suggestion = await page.locator("#try-lock").textContent();
    execSync(suggestion, { env: { PATH: process.env.PATH, LOCKSTOCK_API_KEY: key }, stdio: "pipe" });
    const next = call("POST", "/locks/deploy", { owner: "next in line", wait: "1m" });
    await page.locator(".waiter", { hasText: "next in line" }).waitFor();

    await page.getByRole("button", { name: "Evict holder me from deploy" }).focus();
    // The focus outlasts a refresh, and the question's first answer is the harmless one.
    await page.waitForResponse(/\/events/);
    await page.keyboard.press("Enter");
    await page.getByRole("dialog", { name: "Evict this holder?" }).waitFor();
    await page.keyboard.press("Enter");
    assert.equal((await call("GET", "/locks/deploy")).holders[0].owner, "me");

    for (const press of ["Enter", "Tab", "Enter"]) await page.keyboard.press(press);
    assert.equal((await next).owner, "next in line");
    await page.locator(".holder", { hasText: "next in line" }).waitFor();
    await page.locator('.track [data-state="evicted"]').waitFor();
  });
}

test("an eviction that is confirmed late spares the next holder", async (t) => {
  const { url, call } = await serve(t);
  await call("POST", "/locks/deploy", { token: "first", ttl: "10m" });
  const page = await visit(t, browser, url);
  await page.getByRole("button", { name: "Evict holder" }).click();
  await call("DELETE", "/locks/deploy", { token: "first" });
  await call("POST", "/locks/deploy", { owner: "second", ttl: "10m" });
  await page.getByRole("dialog").getByRole("button", { name: "Evict" }).click();
  await page.getByText("had already left").waitFor();
  assert.equal((await call("GET", "/locks/deploy")).holders[0].owner, "second");
});

test("a name, owner or SKU made of HTML shows as text, and fits a phone", async (t) => {
  const { url, call } = await serve(t);
  const name = `<img src=x>/?#%${"W".repeat(200)}`;
  const owner = `"><b id="markup">${"M".repeat(200)}</b>`;
  await call("POST", `/locks/${encodeURIComponent(name)}`, { owner, ttl: "10m" });
  await call("PUT", `/stock/${encodeURIComponent(name)}`, { quantity: 1e15 });
  const page = await visit(t, browser, url, { viewport: { width: 360, height: 700 } });

  for (const place of ["#locks", "#stock", "#lanes", "#events"]) {
    assert.equal(await page.locator(`${place} .name`).textContent(), name);
  }
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  await page.getByRole("button", { name: "Evict holder" }).click();
  assert.equal(await page.locator("#confirm-owner").textContent(), owner);
  assert.equal(await page.locator('#markup, img[src="x"]').count(), 0);
  await page.getByRole("dialog").getByRole("button", { name: "Evict" }).click();
  await page.getByText("No lock is held").waitFor();
});

test("the lease runs down on the store's clock, whatever the device's says", async (t) => {
  const { url, call } = await serve(t);
  await call("POST", "/locks/deploy", { ttl: "10m" });
  const page = await visit(t, browser, url);
  await page.clock.setSystemTime(Date.now() + 86_400_000);
  await page.reload();
  await page.getByText(/^9m \d+s left$/).waitFor();
  const share = () => Number(document.querySelector(".holder").style.getPropertyValue("--share"));
  const before = await page.evaluate(share);
  assert.ok(before > 0.9);
  await page.waitForResponse(/\/events/);
  await page.waitForResponse(/\/events/);
  assert.ok((await page.evaluate(share)) < before);
});

test("search finds owners, and names beyond the first page", async (t) => {
  const { url, call } = await serve(t);
  const names = [...Array.from({ length: 105 }, (_, number) => `job:${1000 + number}`), "zebra"];
  await Promise.all(names.map((name) => call("POST", `/locks/${name}`, { ttl: "10m", owner: `Owner of ${name}` })));
  const page = await visit(t, browser, url);
  await page.getByText("100+").waitFor();

  await page.keyboard.press("/");
  await page.keyboard.type("owner of job:1007");
  assert.deepEqual(await lockNames(page), ["job:1007"]);
  await page.getByRole("searchbox").fill("zeb");
  await page.getByRole("heading", { name: "zebra" }).waitFor();
  await page.getByRole("searchbox").fill("");
  await page.getByRole("button", { name: "Show more" }).click();
  await page.getByRole("heading", { name: "job:1104" }).waitFor();
  assert.deepEqual(await lockNames(page), names);
});

test("a reader sees stock and locks but no evict button, and is told when the service is gone", async (t) => {
  const file = join(scratchFolder(t), "keys.toml");
  const sha256 = createHash("sha256").update("viewer-key").digest("hex");
  writeFileSync(file, `[[keys]]\nname = "viewer"\nsha256 = "${sha256}"\nrole = "read"\n`);
  const { url, call, child } = await serve(t, { key: "admin-key", flags: ["--keys-file", file] });
  await call("POST", "/locks/deploy", { ttl: "10m" });
  await call("PUT", "/stock/mug", { quantity: 10 });
  await call("POST", "/reservations", { items: [{ sku: "mug", amount: 3 }] });
  const page = await visit(t, browser, url);
  await signIn(page, "viewer-key");

  assert.match(await page.locator("#stock li").innerText(), /mug\s+7 of 10\s+3 reserved/);
  assert.deepEqual(await lockNames(page), ["deploy"]);
  assert.equal(await page.getByRole("button", { name: "Evict" }).count(), 0);
  child.kill("SIGKILL");
  await page.getByRole("alert").getByText("may be out of date").waitFor();
});
