// The service's answers. `make lint-web` generates their types from openapi/openapi.json.

export type * from "openapi";
export type { HaltView as Halt, LatchView as Latch, LockView as Lock, StockView as Stock } from "openapi";

/** A page of a list. */
export interface Listing<T> {
  items: T[];
  /** Where the next page starts. The last page has none. */
  next?: string;
  /** Why the service refused the filters, if it did. */
  refusal?: string;
  /** Whether a search has looked at only a part of the list. */
  isPartial?: boolean;
}
