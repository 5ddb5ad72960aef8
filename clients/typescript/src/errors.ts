// One error for each answer that a caller acts on.

import type { Problem } from "./types.js";

export class LockstockError extends Error {
  /** The service's whole answer, if it gave one. */
  readonly problem: Problem | undefined;
  readonly code: string | undefined;

  constructor(message: string, problem?: Problem, options?: ErrorOptions) {
    super(message, options);
    this.name = new.target.name;
    this.problem = problem;
    this.code = problem?.code;
  }
}

/** The service or its store stayed away. Nothing was changed. */
export class Unavailable extends LockstockError {}
/** The change may have been applied. Repeat it with this `key`. */
export class OutcomeUnknown extends LockstockError {
  key = "";
}
/** The service is older than this client. */
export class ServerTooOld extends LockstockError {}
/** The message names the field at fault. */
export class InvalidRequest extends LockstockError {}
/** The API key is missing or wrong, or does not allow this. */
export class AccessDenied extends LockstockError {}
/** There is no such SKU, reservation, latch or pool. */
export class NotFound extends LockstockError {}
/** This needs a queue, which RedLock lacks. */
export class Unsupported extends LockstockError {}
/** This key or refund was used before, with other arguments. */
export class IdempotencyMismatch extends LockstockError {}

/** The lock was not granted within the wait. */
export class LockBusy extends LockstockError {}
/** A freeze outlasted the wait. */
export class Frozen extends LockBusy {}
/** The hold was evicted, or its lease may have ended. Somebody else may have the lock. */
export class LockLost extends LockstockError {}
/** An admin removed this waiter from the queue. */
export class Evicted extends LockstockError {}
/** A higher `sequence` waits, or was granted. */
export class Outdated extends LockstockError {
  readonly latest = this.problem?.latest as number;
}
/** The pool lacks that member, or has fewer than were asked for. */
export class NoSuchMember extends LockstockError {}

/** Too few units are available. */
export class InsufficientStock extends LockstockError {
  /** Every line that falls short. */
  readonly short = this.problem?.short as { sku: string; available: number; requested: number }[];
}
/** The buyer would pass the SKU's cap. */
export class BuyerLimit extends LockstockError {}
/** The quantity would fall below what is reserved. */
export class BelowReserved extends LockstockError {}
/** The reservation was committed or cancelled before. */
export class AlreadySettled extends LockstockError {}
/** The reservation ran out. A commit with `late` may still sell it. */
export class ReservationExpired extends LockstockError {}
/** More would be refunded than was sold. */
export class OverRefund extends LockstockError {}
/** It has changed since that version was read. */
export class VersionMismatch extends LockstockError {}
/** Movements that this needs are no longer kept. */
export class HistoryGone extends LockstockError {}
