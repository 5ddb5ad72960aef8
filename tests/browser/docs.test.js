// Swagger UI.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launchBrowser, serve, visit } from "./support.js";

const browser = await launchBrowser();
after(() => browser.close());

/** Presses Execute without typing anything, and returns the status that the page shows. */
async function execute(page, method, path) {
  const operation = page.locator(`.opblock-${method}`, { has: page.locator(`[data-path="${path}"]`) });
  await operation.locator(".opblock-summary-control").click();
  await operation.getByRole("button", { name: "Execute" }).click();
  return operation.locator(".live-responses-table tbody .response-col_status").innerText();
}

for (const key of [undefined, "the-key"]) {
  test(`the pre-filled values take and release a lock, ${key ? "with" : "without"} a key`, async (t) => {
    const { url, call } = await serve(t, { key });
    const page = await visit(t, browser, `${url}/docs`);
    if (key) {
      await page.getByRole("button", { name: "Authorize", exact: true }).click();
      await page.locator(".modal-ux input").fill(key);
      await page.locator(".modal-ux .authorize").click();
      await page.locator(".modal-ux .btn-done").click();
    }

    assert.equal(await execute(page, "post", "/locks/{name}"), "200");
    assert.equal((await call("GET", "/locks")).items.length, 1);
    assert.equal(await execute(page, "delete", "/locks/{name}"), "200");
    assert.deepEqual((await call("GET", "/locks")).items, []);
  });
}
