// The service's answers. `make lint-web` generates their types from openapi/openapi.json.

export type * from "openapi";
export type { HaltView as Halt, LatchView as Latch, LockView as Lock, StockView as Stock } from "openapi";

/** The start of one of the service's lists. */
export interface Listing<T> {
  items: T[];
  hasMore: boolean;
}
