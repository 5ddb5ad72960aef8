// Between this client's spelling and the service's.

import * as errors from "./errors.js";
import type { Problem } from "./types.js";

/** A name as part of a path, where `.` and `..` would lead to another route. */
export function segment(name: string): string {
  if (typeof name !== "string" || ["", ".", ".."].includes(name)) throw new TypeError(`"${name}" cannot be a name`);
  return encodeURIComponent(wellFormed("A name", name));
}

/** Half of a surrogate pair has no UTF-8, and a query would silently replace it. */
function wellFormed<T>(what: string, value: T): T {
  if (typeof value === "string" && /\p{Surrogate}/u.test(value)) throw new TypeError(`${what} is not valid Unicode`);
  return value;
}

export function headerText(what: string, text: string): string {
  if (typeof text === "string" && /^[!-~]([ -~]*[!-~])?$/.test(text)) return text;
  throw new TypeError(`${what} must be printable ASCII, with no space at either end`);
}

export function duration(name: string, ms: unknown): number {
  if (typeof ms === "number" && ms >= 0) return ms;
  throw new TypeError(`${name} must be a number of milliseconds, not ${ms}`);
}

/** Refuses `decrement("mug", 2)` from plain JavaScript, which would otherwise sell one. */
export function options<T extends object>(given: T): T {
  if (typeof given === "object" && given !== null && !Array.isArray(given)) return given;
  throw new TypeError(`Expected an object of options, not ${given}`);
}

/** Writes `perBuyer` as `per_buyer`, and `ttlMs: 5` as `ttl: "5ms"`. The service refuses what it does not know. */
export function toWire(fields: object): Record<string, unknown> {
  const entries = Object.entries(fields).flatMap(([name, value]): [string, unknown][] => {
    // JSON would leave these out or make them null, which the service reads as 1.
    if (["amount", "change", "quantity"].includes(name) && !Number.isFinite(value ?? Number.NaN)) {
      throw new TypeError(`${name} must be a number, not ${value}`);
    }
    if (value === undefined) return [];
    if (value === null || (typeof value !== "string" && !Array.isArray(value) && !Number.isFinite(Number(value)))) {
      throw new TypeError(`${name} cannot be ${value}`);
    }
    if (["ttl", "wait"].includes(name)) throw new TypeError(`Write ${name} as ${name}Ms`);
    const spelt = name.replace(/Ms$/, "").replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
    if (name.endsWith("Ms")) return [[spelt, `${Math.round(duration(name, value))}ms`]];
    if (value instanceof Date) return [[spelt, value.toISOString()]];
    if (typeof value === "bigint") throw new TypeError(`${name} must be a number, not a bigint`);
    const entry = (each: object) => (typeof each === "string" ? wellFormed(name, each) : toWire(options(each)));
    return [[spelt, Array.isArray(value) ? value.map(entry) : wellFormed(name, value)]];
  });
  return Object.fromEntries(entries);
}

type Camel<Name> = Name extends `${infer Head}_${infer Tail}` ? `${Head}${Capitalize<Camel<Tail>>}` : Name;

/** What `fromWire` makes of an answer. */
export type CamelCased<T> = T extends (infer Each)[]
  ? CamelCased<Each>[]
  : { [Name in keyof T as Camel<Name>]: CamelCased<T[Name]> };

/** Reads `per_buyer` as `perBuyer`. Anything but a JSON object gives undefined. */
export function fromWire(text: string): Record<string, unknown> | undefined {
  const camel = (name: string) => name.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
  try {
    const body = JSON.parse(text, (_, value) =>
      isRecord(value)
        ? Object.fromEntries(Object.entries(value).map(([name, member]) => [camel(name), member]))
        : value,
    );
    return isRecord(body) ? body : undefined;
  } catch {
    return undefined;
  }
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

const BY_CODE: Record<string, typeof errors.LockstockError> = {
  already_settled: errors.AlreadySettled,
  below_reserved: errors.BelowReserved,
  buyer_limit: errors.BuyerLimit,
  evicted: errors.Evicted,
  forbidden: errors.AccessDenied,
  frozen: errors.Frozen,
  history_gone: errors.HistoryGone,
  idempotency_mismatch: errors.IdempotencyMismatch,
  insufficient_stock: errors.InsufficientStock,
  invalid_request: errors.InvalidRequest,
  lock_busy: errors.LockBusy,
  no_such_member: errors.NoSuchMember,
  not_held: errors.LockLost,
  outcome_unknown: errors.OutcomeUnknown,
  outdated: errors.Outdated,
  over_refund: errors.OverRefund,
  overloaded: errors.Unavailable,
  request_timeout: errors.Unavailable,
  reservation_expired: errors.ReservationExpired,
  shutting_down: errors.Unavailable,
  store_halted: errors.Unavailable,
  store_unavailable: errors.Unavailable,
  unauthenticated: errors.AccessDenied,
  unknown_latch: errors.NotFound,
  unknown_pool: errors.NotFound,
  unknown_reservation: errors.NotFound,
  unknown_sku: errors.NotFound,
  unsupported: errors.Unsupported,
  version_mismatch: errors.VersionMismatch,
};

export function errorFor(problem: Problem): errors.LockstockError {
  const { code, detail } = problem;
  if (code === "not_found" || code === "method_not_allowed") {
    return new errors.ServerTooOld(`The service seems older than this client: upgrade it. It said: ${detail}`, problem);
  }
  return new (BY_CODE[code] ?? errors.LockstockError)(detail, problem);
}
