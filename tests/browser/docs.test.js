// Swagger UI.

import assert from "node:assert/strict";
import { exec } from "node:child_process";
import { test } from "node:test";
import { postgresStore } from "./postgres.js";
import { eventually, SUB_PATH, scenario, serve } from "./support.js";

const operationOf = (page, method, path) =>
  page.locator(`.opblock-${method}`, { has: page.locator(`[data-path="${path}"]`) });

async function unfold(operation) {
  await operation.locator(".opblock-summary-control").click();
  await operation.getByRole("button", { name: "Execute" }).waitFor();
  return operation;
}

const press = (operation, name) => operation.getByRole("button", { name, exact: true }).click();
const answerOf = (operation) => operation.locator(".live-responses-table tbody");
const fieldOf = (operation, name) => operation.locator(`[data-param-name="${name}"] input`);
const fold = (operation) => operation.locator(".opblock-summary-control").click();

/** Presses Execute, and returns the status that the page shows. */
async function execute(operation) {
  await press(operation, "Execute");
  // An earlier answer stays on the page until this one comes.
  await operation.locator(".loading").waitFor({ state: "detached" });
  return answerOf(operation).locator(".response-col_status").innerText();
}

/** Executes an operation that must succeed, and returns its answer. */
async function succeed(operation) {
  assert.match(await execute(operation), /^20\d$/, await answerOf(operation).innerText());
  return JSON.parse(await answerOf(operation).locator(".highlight-code pre").innerText());
}

/** Opens an operation only for as long as it runs, because Swagger UI slows down with each one that is open. */
async function run(page, method, path) {
  const operation = await unfold(operationOf(page, method, path));
  const answer = await succeed(operation);
  await fold(operation);
  return answer;
}

/** The page takes in what was typed after a pause, or at once when the field is left. */
async function type(field, text) {
  await field.fill(text);
  await field.blur();
}

/** Opening operations is slow, so a test of many runs only where most can go wrong: on PostgreSQL under a sub-path. */
const serveOnPostgres = async (t) => serve(t, { subPath: SUB_PATH, store: await postgresStore() });

test("from an empty store, every example works in the page's order", async (t) => {
  const { open } = await serveOnPostgres(t);
  const page = await open("/docs");
  await page.locator(".opblock").first().waitFor();
  const operations = await page.locator(".opblock").all();
  assert.ok(operations.length > 30);
  for (const operation of operations) {
    const status = await execute(await unfold(operation));
    assert.match(status, /^20\d$/, `${await operation.getAttribute("id")}: ${await answerOf(operation).innerText()}`);
    // Swagger UI slows down with each operation that is open.
    await fold(operation);
  }
});

test("the operations on a reservation act on the latest that the page made, and on no other", async (t) => {
  const { call, open } = await serveOnPostgres(t);
  await call("PUT", "/stock/mug", { quantity: 10 });
  await call("PUT", "/reservations/order-1042", { items: [{ sku: "mug" }] });
  const page = await open("/docs");
  // Commit is open from the start, and the others are first opened after the answer.
  const commit = await unfold(operationOf(page, "post", "/reservations/{id}/commit"));
  assert.equal(await execute(commit), "404");

  const { id } = await run(page, "post", "/reservations");
  assert.equal((await run(page, "get", "/reservations/{id}")).id, id);
  assert.equal((await run(page, "post", "/reservations/{id}/renew")).id, id);
  assert.equal(await fieldOf(commit, "id").inputValue(), id);
  assert.equal((await succeed(commit)).id, id);
  assert.equal((await run(page, "post", "/reservations/{id}/refund")).id, id);

  await type(fieldOf(commit, "id"), "order-1042");
  const next = await run(page, "post", "/reservations");
  assert.equal((await succeed(commit)).id, next.id);
  assert.equal((await call("GET", "/reservations/order-1042")).state, "held");
});

test("the cart's example edits one cart until that ends, and then starts another", async (t) => {
  const { call, open } = await serveOnPostgres(t);
  await call("PUT", "/stock/mug", { quantity: 10 });
  const page = await open("/docs");
  const cart = await unfold(operationOf(page, "put", "/reservations/{id}"));
  const first = await succeed(cart);
  assert.equal((await succeed(cart)).id, first.id);
  assert.equal((await run(page, "post", "/reservations/{id}/commit")).id, first.id);
  const second = await succeed(cart);
  assert.equal((await run(page, "delete", "/reservations/{id}")).id, second.id);
  const third = await succeed(cart);
  const afterReload = await run(await open("/docs"), "put", "/reservations/{id}");
  assert.equal(new Set([first, second, third, afterReload].map(({ id }) => id)).size, 4);
});

test("a token that the service made up reaches the release", async (t) => {
  const { call, open } = await serveOnPostgres(t);
  await call("PUT", "/pools/builders", { size: 2 });
  const page = await open("/docs");
  for (const [path, name, release] of [
    ["/locks/{name}", "org/repo", ["delete", "/locks/{name}"]],
    ["/multi-locks", null, ["post", "/multi-locks/release"]],
    ["/pools/{name}/acquire", "builders", ["post", "/locks/{name}/release"]],
  ]) {
    const acquire = await unfold(operationOf(page, "post", path));
    if (name) await type(fieldOf(acquire, "name"), name);
    await type(fieldOf(acquire, "Lock-Token"), "");
    assert.notEqual((await succeed(acquire)).token, "my-job-1");
    await fold(acquire);
    await run(page, ...release);
    assert.deepEqual((await call("GET", "/locks")).items, []);
  }
});

scenario("Clear takes a waiting acquire out of the queue, and ends a stream", async (start) => {
  const { call, open } = await start();
  const page = await open("/docs");
  const acquire = await unfold(operationOf(page, "post", "/locks/{name}"));
  // Clear appears with the first answer.
  await succeed(acquire);
  await type(fieldOf(acquire, "Lock-Token"), "my-job-2");
  await acquire.locator("textarea").fill('{"wait": "10m"}');
  await acquire.getByRole("button", { name: "Reset" }).waitFor();
  const waiting = async () => (await call("GET", "/locks/deploy")).waiter_count;
  await press(acquire, "Execute");
  await eventually(waiting, 1);
  await press(acquire, "Clear");
  await eventually(waiting, 0);
  await call("POST", "/locks/deploy/release", { token: "my-job-1" });
  assert.equal((await call("GET", "/locks/deploy")).locked, false);
  assert.equal(await acquire.locator(".loading, .live-responses-table").count(), 0);
  await fold(acquire);

  const events = await unfold(operationOf(page, "get", "/events"));
  await succeed(events);
  await events.getByLabel("Media Type").selectOption("text/event-stream");
  const [stream] = await Promise.all([page.waitForRequest(/\/events/), press(events, "Execute")]);
  await press(events, "Clear");
  await eventually(() => stream.failure() !== null, true);
  assert.equal(await events.locator(".loading, .live-responses-table").count(), 0);
});

scenario("a 401 leads to Authorize, which asks for the key alone", async (start) => {
  const { call, open } = await start({ key: "the-key" });
  const page = await open("/docs");
  const acquire = await unfold(operationOf(page, "post", "/locks/{name}"));
  assert.equal(await execute(acquire), "401");
  assert.match(await answerOf(acquire).innerText(), /press Authorize/);

  await press(page, "Authorize");
  await page.locator(".modal-ux").getByText("Enter the key alone").waitFor();
  await page.locator(".modal-ux input").fill("the-key");
  await page.locator(".modal-ux .authorize").click();
  await page.locator(".modal-ux .btn-done").click();
  await eventually(() => execute(acquire), "200");
  assert.equal((await call("GET", "/locks")).items.length, 1);
});

scenario("a name is typed as it is, and Cancel takes a waiting acquire out of the queue", async (start) => {
  const { call, hold, open } = await start();
  await hold("org/repo");
  const page = await open("/docs");
  const acquire = await unfold(operationOf(page, "post", "/locks/{name}"));
  assert.doesNotMatch(await page.locator("body").innerText(), /%2F/);
  await acquire.getByPlaceholder("name").fill("org/repo");
  await acquire.locator("textarea").fill('{"wait": "10m"}');
  const waiting = async () => (await call("GET", "/locks/org%2Frepo")).waiter_count;
  // The page takes in what was typed after a pause, and until then would send the example.
  await eventually(() => page.evaluate(() => document.querySelector(".opblock.is-open .reset") !== null), true);
  await press(acquire, "Execute");
  await eventually(waiting, 1);
  await press(acquire, "Cancel");
  await eventually(waiting, 0);
  await acquire.locator(".loading").waitFor({ state: "detached" });
});

scenario("a stream shows its first events, ends, and gives a curl line that follows it", async (start) => {
  const { hold, open } = await start();
  const page = await open("/docs");
  const events = await unfold(operationOf(page, "get", "/events"));
  await events.getByLabel("Media Type").selectOption("text/event-stream");
  await Promise.all([page.waitForResponse(/\/events/), press(events, "Execute")]);
  await hold("seen-live");
  assert.match(await answerOf(events).innerText(), /seen-live.*stopped listening/s);

  const line = await events.locator(".curl-command pre").innerText();
  assert.match(line, /^curl -N /);
  const curl = exec(`exec ${line}`, { env: { PATH: process.env.PATH } });
  let output = "";
  curl.stdout.on("data", (text) => {
    output += text;
  });
  await eventually(() => output !== "", true);
  await hold("followed");
  await eventually(() => output.includes("followed"), true);
  curl.kill();
});

scenario("the page explains its examples, and each error has a short, real one", async (start) => {
  const { url, open } = await start();
  const page = await open("/docs/index.html");
  assert.equal(page.url(), `${url}/docs`);
  await page.locator(".info").getByText(`curl ${url}/locks/deploy`).waitFor();

  const acquire = await unfold(operationOf(page, "post", "/locks/{name}"));
  await acquire.getByText("executing it twice is the same job").waitFor();
  assert.ok("wait" in JSON.parse(await acquire.locator("textarea").inputValue()));
  assert.ok((await acquire.boundingBox()).height < 3000);
  const countDown = await unfold(operationOf(page, "post", "/latches/{name}/count-down"));
  await countDown.getByText("counts once, however often").waitFor();

  const missing = countDown.locator('.problem[data-code="404"]');
  await missing.getByText("PUT /latches/{name}", { exact: true }).waitFor();
  await missing.getByText("Example of unknown_latch").click();
  assert.equal(await execute(countDown), "404");
  const answer = JSON.parse(await answerOf(countDown).locator(".highlight-code pre").innerText());
  assert.deepEqual(JSON.parse(await missing.locator("pre").innerText()), answer);
  assert.match(answer.detail, /PUT \/latches/);
});
