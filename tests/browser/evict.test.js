// Evicting from the dashboard.

import assert from "node:assert/strict";
import { eventually, panel, scenario, shows } from "./support.js";

const confirm = (page) => page.getByRole("dialog").getByRole("button", { name: "Evict" });
const holders = async (call) => (await call("GET", "/locks/deploy")).holders.map((holder) => holder.owner);

scenario("a holder is evicted by keyboard, and the first waiter takes over", async (start) => {
  const { call, hold, open } = await start();
  await hold("deploy", { owner: "me" });
  const next = hold("deploy", { owner: "next in line", wait: "1m" });
  const page = await open();
  await page.locator(".waiter", { hasText: "next in line" }).waitFor();

  await page.getByRole("button", { name: "Evict holder me from deploy" }).focus();
  // The focus outlasts a refresh, and the question's first answer is the harmless one.
  await page.waitForResponse(/\/events/);
  await page.keyboard.press("Enter");
  await page.getByRole("dialog", { name: "Evict this holder?" }).getByText("passes to the first waiter").waitFor();
  await page.keyboard.press("Enter");
  assert.deepEqual(await holders(call), ["me"]);

  for (const press of ["Enter", "Tab", "Enter"]) await page.keyboard.press(press);
  assert.equal((await next).owner, "next in line");
  await page.locator(".holder", { hasText: "next in line" }).waitFor();
  await page.locator('.track [data-state="evicted"]').waitFor();
});

scenario("a late confirmation spares whoever holds the lock by then, and says why", async (start) => {
  const { call, hold, open } = await start();
  await hold("deploy", { token: "first", owner: "first" });
  const granted = hold("deploy", { token: "second", owner: "second", wait: "1m" });
  const page = await open("/#/locks/deploy");
  async function confirmLate(button, meanwhile, why, holder) {
    await page.getByRole("button", { name: button }).click();
    await meanwhile();
    await confirm(page).click();
    await page.getByRole("dialog").getByText(`Nothing was evicted. ${why}`).waitFor();
    assert.deepEqual(await holders(call), [holder]);
    assert.equal(await confirm(page).count(), 0);
    await page.getByRole("button", { name: "Close" }).click();
    const { fence } = (await call("GET", "/locks/deploy")).holders[0];
    await panel(page, "Holders").getByText(`fence ${fence}`).waitFor();
  }
  const release = (token) => call("DELETE", "/locks/deploy", { token });
  const passTo = (token) => release("second").then(() => hold("deploy", { token, owner: token }));

  await confirmLate("Evict waiter", () => release("first").then(() => granted), "This waiter got the lock", "second");
  await confirmLate("Evict holder", () => passTo("second"), "That hold has ended. The same token", "second");
  await confirmLate("Evict holder", () => passTo("third"), "That hold had already ended", "third");
});

scenario("a double click is one eviction, with a busy state and no false promise", async (start) => {
  const { call, hold, queue, open } = await start();
  for (const owner of ["reader 1", "reader 2"]) await hold("deploy", { owner, mode: "shared" });
  await queue("deploy", "writer");
  const page = await open("/#/locks/deploy");
  const requests = [];
  await page.route(/\/evict$/, (route) => requests.push(route));

  await page.getByRole("button", { name: "Evict holder reader 1" }).click();
  await page.getByRole("dialog").getByText("stays held by 1 other reader, so it is not handed over").waitFor();
  await confirm(page).dblclick();
  assert.ok(await page.getByRole("button", { name: "Working" }).isDisabled());
  await eventually(() => requests.length, 1);
  await requests[0].continue();
  await shows(page.locator("#toast"), ["Evicted the holder from deploy"]);
  assert.deepEqual([requests.length, await holders(call)], [1, ["reader 2"]]);

  await page.unroute(/\/evict$/);
  await page.getByRole("button", { name: "Evict waiter writer" }).click();
  await confirm(page).click();
  await panel(page, "Queue").getByText("Nobody is waiting").waitFor();
});

scenario("an eviction whose answer was lost is reported when it is confirmed again", async (start) => {
  const { hold, open } = await start();
  await hold("deploy");
  const page = await open("/#/locks/deploy");
  await page.route(/\/evict$/, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await page.getByRole("button", { name: "Evict holder" }).click();
  await confirm(page).click();
  await page.getByRole("dialog").getByText("does not answer").waitFor();
  await confirm(page).click();
  await shows(page.locator("#toast"), ["Evicted the holder from deploy"]);
});
