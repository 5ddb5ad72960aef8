// What only this client has. `make test-clients` starts the service that LOCKSTOCK_URL names.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { Client, LockBusy, LockLost } from "lockstock";

const url = process.env.LOCKSTOCK_URL as string;
const client = new Client({ url });

test("the result of the work is returned", async () => {
  assert.equal(await client.withLock("result", {}, ({ name }) => name), "result");
});

test("work that a loss aborts ends in LockLost", async () => {
  const work = client.withLock("evicted", { ttlMs: 3000 }, async ({ signal }) => {
    await fetch(`${url}/locks/evicted/evict?all=true`, { method: "POST" });
    await setTimeout(60_000, undefined, { signal });
  });
  await assert.rejects(work, LockLost);
});

test("the caller's signal reaches the work, which keeps the lock until it ends", async () => {
  const caller = new AbortController();
  await client.withLock("aborted", { signal: caller.signal }, async ({ signal }) => {
    caller.abort("enough");
    assert.equal(signal.reason, "enough");
    await assert.rejects(client.withLock("aborted", { waitMs: 0 }, assert.ok), LockBusy);
  });
});

test("the longest lease does not overflow a timer", async () => {
  await client.withLock("long", { ttlMs: 30 * 86_400_000 }, () => setTimeout(20));
});

test("mistakes of plain JavaScript sell nothing", async () => {
  await client.setStock("mug", { quantity: 5 });
  const mistakes = [2, "2", null, { amount: undefined }, { amount: null }, { amount: "" }, { key: null }, { count: 2 }];
  for (const mistake of mistakes) await assert.rejects(client.decrement("mug", mistake as never));
  await assert.rejects(client.reserve({ items: [{ sku: "mug", amount: Number.NaN }] }), TypeError);
  await assert.rejects(client.withLock(undefined as never, {}, assert.ok), TypeError);
  await assert.rejects(client.withLock("a", { wait: 5 } as never, assert.ok), /waitMs/);
  assert.equal((await client.stock("mug")).available, 5);
});

test("long names are read in as many requests as their URLs need", async () => {
  const skus = Array.from({ length: 60 }, (_, number) => `${number}${"库".repeat(80)}`);
  await client.setStock(skus[59] as string, { quantity: 1 });
  assert.deepEqual(
    (await client.stocks(skus)).map(({ sku }) => sku),
    [skus[59]],
  );
});
