// What an answer must look like to be believed.

export type Body = Record<string, unknown>;

/** Tells whether an answer is whole, and is about what was asked for. */
export type Check = (body: Body) => boolean;

const hasNumbers = (body: Body, ...members: string[]) => members.every((member) => Number.isFinite(body[member]));

const hasItems = (body: Body, check: Check) =>
  Array.isArray(body.items) && body.items.every((item) => typeof item === "object" && item !== null && check(item));

export const isRelease =
  (name: string): Check =>
  (body) =>
    body.name === name;

export const isGrant =
  (name: string): Check =>
  (body) =>
    body.name === name && hasNumbers(body, "fence", "ttlMs");

export const isLatch =
  (name: string): Check =>
  (body) =>
    body.name === name && hasNumbers(body, "remaining") && typeof body.open === "boolean";

const isStockOf = (body: Body, isAsked: (sku: string) => boolean) =>
  typeof body.sku === "string" && isAsked(body.sku) && hasNumbers(body, "quantity", "reserved", "available", "version");

export const isStock =
  (sku: string): Check =>
  (body) =>
    isStockOf(body, (its) => its === sku);

export const isStockList =
  (isAsked: (sku: string) => boolean): Check =>
  (body) =>
    hasItems(body, (item) => isStockOf(item, isAsked));

/** Without `id`, the service chooses it. */
export const isReservation =
  (id?: string): Check =>
  (body) =>
    typeof body.id === "string" &&
    body.id === (id ?? body.id) &&
    typeof body.state === "string" &&
    hasItems(body, (item) => hasNumbers(item, "amount"));

export const isMovementPage =
  (sku?: string): Check =>
  (body) =>
    hasNumbers(body, "nextAfter") && hasItems(body, (item) => hasNumbers(item, "id") && item.sku === (sku ?? item.sku));

/** Whether a refusal names another SKU, lock or latch than the one in the request's path. */
export function refusesAnother(problem: Body, path: string): boolean {
  const [, kind, name] = path.split("/");
  const view = (problem.lock ?? problem.latch) as Body | undefined;
  const named = kind === "stock" ? problem.sku : view?.name;
  return name !== undefined && typeof named === "string" && named !== decodeURIComponent(name);
}
