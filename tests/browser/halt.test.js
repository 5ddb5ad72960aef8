// The banner of a halted store, on a real Redis that loses everything.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, serve, shows, signIn } from "./support.js";

async function redis(t) {
  const folder = mkdtempSync(join(tmpdir(), "redis-"));
  const socket = join(folder, "socket");
  const flags = ["--port", "0", "--unixsocket", socket, "--appendonly", "yes", "--appendfsync", "always"];
  const child = spawn("redis-server", flags, { cwd: folder, stdio: "ignore" });
  t.after(() => {
    child.kill("SIGKILL");
    rmSync(folder, { recursive: true, maxRetries: 3 });
  });
  await eventually(() => existsSync(socket), true);
  return socket;
}

test("a halt shows on every page, and only an admin can end it", async (t) => {
  const socket = await redis(t);
  const store = ["--redis-url", `unix://${socket}`];
  const service = await serve(t, { store, key: "admin-key", keys: [{ name: "viewer", role: "read" }] });
  await service.call("PUT", "/stock/mug", { quantity: 1 });
  const [admin, viewer] = [await service.open("/#/stock"), await service.open()];
  await signIn(admin, "admin-key");
  await signIn(viewer, "viewer-key");
  execFileSync("redis-cli", ["-s", socket, "FLUSHALL"]);

  for (const page of [admin, viewer]) await shows(page.locator("#halt h2"), ["Halted: the store has lost writes"]);
  assert.match(await viewer.locator("#halt").textContent(), /count the stock again/);
  assert.equal(await viewer.locator("#halt button").count(), 0);
  await admin.getByRole("button", { name: "Resume…" }).click();
  await admin.getByRole("dialog").getByRole("button", { name: "Resume" }).click();
  await shows(viewer.locator("#halt"), [""]);
  await service.hold("door");
});
