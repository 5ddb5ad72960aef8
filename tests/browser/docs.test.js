// Swagger UI.

import assert from "node:assert/strict";
import { exec } from "node:child_process";
import { test } from "node:test";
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

/** Presses Execute, and returns the status that the page shows. */
async function execute(operation) {
  await press(operation, "Execute");
  return answerOf(operation).locator(".response-col_status").innerText();
}

// This takes minutes, so it runs only behind the sub-path, where more can go wrong.
test("from an empty store, every example works in the page's order", async (t) => {
  const { open } = await serve(t, { subPath: SUB_PATH });
  const page = await open("/docs");
  await page.locator(".opblock").first().waitFor();
  const operations = await page.locator(".opblock").all();
  assert.ok(operations.length > 30);
  for (const operation of operations) {
    const status = await execute(await unfold(operation));
    assert.match(status, /^20\d$/, `${await operation.getAttribute("id")}: ${await answerOf(operation).innerText()}`);
    // Swagger UI slows down with each operation that is open.
    await operation.locator(".opblock-summary-control").click();
  }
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
