// Draws docs/dashboard.png: a real service after a minute of made-up work.

import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { serve } from "./support.js";

const SHELF = [
  { sku: "hoodie-m", quantity: 140, reserved: 22 },
  { sku: "mug", quantity: 1200, reserved: 85 },
  { sku: "poster", quantity: 0 },
  { sku: "ticket-friday", quantity: 500, reserved: 342, per_buyer: 400 },
];

async function fillShelf(call) {
  for (const { sku, quantity, reserved, per_buyer } of SHELF) {
    await call("PUT", `/stock/${sku}`, { quantity, per_buyer });
    if (reserved) await call("POST", "/reservations", { items: [{ sku, amount: reserved }], buyer: "group" });
  }
}

/** Runs each `[start, length, name, fields, end]` at its second. A job without an end is left as it is. */
async function work(call, jobs) {
  await Promise.allSettled(
    jobs.map(async ([start, length, name, fields, end]) => {
      await sleep(start * 1000);
      const { token } = await call("POST", `/locks/${name}`, { wait: "10m", ...fields });
      await sleep(length * 1000);
      if (end === "release") await call("DELETE", `/locks/${name}`, { token });
      if (end === "evict") await call("POST", `/locks/${name}/evict`, { all: true });
    }),
  );
}

const JOBS = [
  [0, 14, "deploy:production", { owner: "pipeline 4811" }, "release"],
  [2, 19, "deploy:production", { owner: "pipeline 4812" }, "release"],
  [9, 0, "deploy:production", { owner: "pipeline 4815", ttl: "90s" }],
  [17, 0, "deploy:production", { owner: "pipeline 4816" }],
  [38, 0, "deploy:production", { owner: "hotfix 4819" }],
  [49, 0, "deploy:production", { owner: "pipeline 4820" }],
  [3, 21, "staging", { owner: "review 904", slots: 3 }, "release"],
  [11, 0, "staging", { owner: "review 907", slots: 3, ttl: "2m" }],
  [19, 0, "staging", { owner: "review 911", slots: 3, ttl: "5m" }],
  [28, 0, "staging", { owner: "review 912", slots: 3, ttl: "1m" }],
  [44, 0, "staging", { owner: "review 915", slots: 3 }],
  [5, 0, "db:migrate", { owner: "api-2", ttl: "12s" }],
  [26, 0, "db:migrate", { owner: "api-1", ttl: "37s" }],
  [21, 25, "report:nightly", { owner: "cron@worker-3" }, "evict"],
  ...[1, 8, 13, 22, 30, 35, 43, 51].map((start) => [
    start,
    2 + (start % 3),
    "cache:rebuild",
    { owner: "web-1" },
    "release",
  ]),
];

test("the busy dashboard", async (t) => {
  const { call, open } = await serve(t);
  await fillShelf(call);
  await call("PUT", "/freezes/deploy:payments", { reason: "Incident 212: card declines", ttl: "2h" });
  work(call, JOBS);
  await sleep(54_000);
  const page = await open("/", { viewport: { width: 1320, height: 800 }, deviceScaleFactor: 1.5 });
  await page.getByText("Live").waitFor();
  await page.screenshot({ path: join(import.meta.dirname, "../../docs/dashboard.png"), fullPage: true });
});
