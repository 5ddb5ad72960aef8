// The service's answers, as far as the dashboard reads them. openapi/openapi.json describes them in full.

export interface Identity {
  name: string | null;
  role: "read" | "write" | "admin";
  prefixes: string[] | null;
}

export interface Holder {
  id: string;
  owner: string | null;
  mode: string;
  count: number;
  slot: number | null;
  members?: string[];
  fence: number;
  ttl_ms: number;
  acquired_at: string;
  expires_at: string;
}

export interface Waiter {
  id: string;
  owner: string | null;
  mode: string;
  since: string;
  priority: number;
  sequence: number | null;
  permits?: number;
  member?: string;
}

export interface Lock {
  name: string;
  locked: boolean;
  damaged: boolean;
  mode: string | null;
  slots: number | null;
  sequence: number | null;
  freeze: Freeze | null;
  holder_count: number;
  waiter_count: number;
  holders: Holder[];
  waiters: Waiter[];
}

export interface LockEvent {
  id: string;
  type: string;
  name: string;
  owner: string | null;
  fence: number;
  actor: string | null;
  at: string;
  waited_ms?: number;
  reason?: string;
  override_freeze?: boolean;
  priority?: number;
  sequence?: number;
  members?: string[];
}

export interface LockTotals {
  locks: number;
  held: number;
  awaited: number;
  holders: number;
  waiters: number;
  oldest_hold_ms: number;
  oldest_wait_ms: number;
  now: string;
}

export interface Pool {
  name: string;
  members: { name: string; held: boolean; owner: string | null }[];
}

export interface Freeze {
  prefix: string;
  reason: string;
  actor: string | null;
  expires_at: string;
}

export interface Latch {
  name: string;
  remaining: number;
  open: boolean;
  ttl_ms: number;
}

export interface Stock {
  sku: string;
  quantity: number;
  reserved: number;
  available: number;
  per_buyer: number | null;
}

export interface StockTotals {
  skus: number;
  sold_out: number;
  with_reserved_units: number;
  now: string;
}

export interface Movement {
  id: number;
  type: string;
  quantity_change: number;
  reserved_change: number;
  quantity: number;
  reserved: number;
  reservation: string | null;
  buyer: string | null;
  reference: string | null;
  reason: string | null;
  actor: string | null;
  at: string;
}

export interface Reservation {
  id: string;
  items: { sku: string; amount: number }[];
  buyer: string | null;
  expires_at: string;
}

/** The start of one of the service's lists. */
export interface Listing<T> {
  items: T[];
  hasMore: boolean;
}

export interface Halt {
  halted: boolean;
  detail: string | null;
}
