// What the dashboard says about stock.

import assert from "node:assert/strict";
import { PHONE, panel, range, repeat, scenario, shows } from "./support.js";

scenario("a SKU's page has its reservations, its movements and its level", async (start) => {
  const { call, open } = await start();
  await call("PUT", "/stock/mug", { quantity: 10 });
  await call("PUT", "/stock/poster", { quantity: 10 });
  await call("PUT", "/reservations/order-1", { items: [{ sku: "poster" }, { sku: "mug", amount: 3 }], buyer: "ann" });
  await call("PUT", "/reservations/order-2", { items: [{ sku: "poster" }] });
  await call("POST", "/stock/mug/decrement", { amount: 2, reference: "till 4" });
  const page = await open();
  await page.getByRole("link", { name: "mug" }).click();

  await shows(page.locator(".figures b"), ["5", "3", "8", "No cap"]);
  await shows(page.locator(".reservation > :is(.name, b)"), ["order-1", "3 units"]);
  const column = (title) => panel(page, "Movements").locator(`td[data-title="${title}"]`);
  await shows(column("Movement"), ["decrement", "reserve", "set"]);
  await shows(column("Quantity"), ["-2→ 8", "10", "+10→ 10"]);
  await shows(column("Details"), ["till 4", "reservation order-1 · for ann", ""]);
  await page.getByRole("img", { name: "The quantity went from 10 to 8" }).waitFor();

  await call("DELETE", "/reservations/order-1");
  await call("DELETE", "/stock/mug");
  await page.getByText("no such SKU").waitFor();
  assert.equal(await column("Movement").first().textContent(), "delete");
});

scenario("on a phone, stock is one tap away, and a search finds any part of a SKU", async (start) => {
  const { call, hold, open } = await start();
  await repeat(100, (number) => hold(`job:${number}`));
  await call("PUT", "/stock", {
    items: range(300).map((number) => ({ sku: `sku-${1000 + number}`, quantity: number })),
  });
  const page = await open("/", PHONE);
  await shows(page.locator(".figures b"), ["100", "0", "300", "1"]);
  const isInView = async (locator) => {
    const { x, y, width, height } = await locator.boundingBox();
    return x + width <= PHONE.viewport.width && y + height <= PHONE.viewport.height;
  };
  assert.ok(await isInView(page.getByText("Distributed locks and atomic stock over plain HTTP")));
  const tab = page.getByRole("link", { name: "Stock", exact: true });
  assert.ok(await isInView(tab));
  await tab.tap();
  await panel(page, "SKUs").waitFor();
  assert.ok(await isInView(page.locator(".sku", { hasText: "sku-1000" }).getByText("sold out")));

  await page.getByRole("searchbox").fill("299");
  await shows(page.locator(".sku h3"), ["sku-1299"]);
});
