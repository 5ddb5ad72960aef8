// What the dashboard says about stock.

import assert from "node:assert/strict";
import { filter } from "./dashboard.js";
import { eventually, PHONE, panel, range, repeat, scenario, shows } from "./support.js";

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

scenario("the count of sold-out SKUs leads to them all, and each row says so", async (start) => {
  const { call, open } = await start();
  const plenty = range(120).map((number) => ({ sku: `cup-${1000 + number}`, quantity: 5 }));
  const others = Object.entries({ empty: 0, "in-carts": 2, miscounted: 5 }).map(([sku, quantity]) => ({
    sku,
    quantity,
  }));
  await call("PUT", "/stock", { items: [...plenty, ...others] });
  await call("POST", "/reservations", { items: [{ sku: "in-carts", amount: 2 }] });
  await call("POST", "/stock/miscounted/increment");
  const { now } = await call("GET", "/stock-totals");
  await call("POST", "/stock/miscounted/decrement", { amount: 4 });
  await call("PUT", "/stock/miscounted", { quantity: 1, counted_at: now });
  const page = await open();
  await page.locator(".figures > div", { hasText: "Sold out3" }).click();
  const titles = page.locator(".sku .title");
  await shows(titles, ["emptysold out", "in-cartssold outall reserved", "miscountedsold out3 oversold"]);
  await page.getByRole("searchbox").fill("c");
  await shows(titles.locator("h3"), ["in-carts", "miscounted"]);
  await page.getByRole("link", { name: "miscounted" }).click();
  await shows(page.locator(".heading .badge"), ["sold out", "3 oversold"]);

  await page.getByRole("link", { name: "Stock", exact: true }).click();
  await page.getByRole("link", { name: "Next page" }).click();
  await page.getByText("23 on this page, which is the last").waitFor();
  await page.getByRole("link", { name: "sold out" }).click();
  await shows(titles.locator("h3"), ["empty", "in-carts", "miscounted"]);
});

scenario("a SKU's ledger has older pages and filters, also past its latest 1,000 movements", async (start) => {
  const { url, call, open } = await start();
  await call("PUT", "/stock/mug", { quantity: 2000 });
  await call("PUT", "/reservations/order-1", { items: [{ sku: "mug" }] });
  await call("POST", "/reservations/order-1/commit");
  await repeat(1010, () => call("POST", "/stock/mug/decrement"));
  const page = await open("/#/stock/mug", { timezoneId: "Asia/Tokyo" });
  const column = (title) => panel(page, "Movements").locator(`td[data-title="${title}"]`);
  await page.getByRole("link", { name: "Older" }).click();
  await shows(
    column("Quantity"),
    range(50).map((number) => `-1→ ${(1039 + number).toLocaleString("en")}`),
  );

  await filter(page, { Reservation: "order-1" });
  await shows(column("Movement"), ["commit", "reserve"]);
  await filter(page, { Type: "reserve" });
  await shows(column("Movement"), ["reserve"]);
  await filter(page, { Since: "last week" });
  await page.getByRole("alert").getByText("since").waitFor();
  await filter(page, { Since: "", Until: "2020-01-01 09:00" });
  await page.getByText("No movement that is kept matches").waitFor();
  assert.match(decodeURIComponent(page.url()), /until=2020-01-01T00:00:00Z/);
  await page.getByRole("link", { name: "Clear" }).click();
  await eventually(() => column("Movement").count(), 50);

  const { next_before } = await call("GET", "/movements?sku=mug&newest_first=true&limit=1000");
  await page.goto(`${url}/#/stock/mug?before=${next_before}`);
  await shows(column("Movement"), [...Array(10).fill("decrement"), "commit", "reserve", "set"]);
});
