// Holding one lock, several, or members of a pool, while some work runs.

import type { LockLost } from "./errors.js";
import { type Grant, Lease, type Terms } from "./lease.js";
import type { Session } from "./session.js";
import { now, onAbort } from "./time.js";
import type { Hold, HoldOptions, Work } from "./types.js";
import { duration, toWire } from "./wire.js";

/** `paths` has the route that acquires each name. */
export async function holding<T>(
  session: Session,
  paths: Map<string, string>,
  { waitMs = Number.POSITIVE_INFINITY, ttlMs = 30_000, signal, ...fields }: HoldOptions & { mode?: string | undefined },
  work: Work<T>,
): Promise<T> {
  const terms = { ttlMs, deadline: now() + duration("waitMs", waitMs), fields, signal };
  // Bad options are refused before anything is sent.
  toWire({ ...fields, ttlMs });
  for (;;) {
    const claim = new Claim(session, terms);
    let outcome: { value: T } | undefined;
    try {
      const hold = await claim.acquire(paths);
      if (hold) outcome = { value: await work(hold) };
    } catch (error) {
      // Node's own functions wrap the reason of an abort.
      throw claim.loss && error instanceof Error && error.cause === claim.loss ? claim.loss : error;
    } finally {
      await claim.release();
    }
    if (outcome && !claim.loss) return outcome.value;
    if (outcome || now() >= terms.deadline) throw claim.loss;
    // It was lost before the work began, so it is safe to start over.
  }
}

/** Takes names one at a time, since a multi-lock request would lose its place when a connection is cut. */
class Claim {
  loss: LockLost | undefined;
  readonly #terms: Terms;
  readonly #leases: Lease[] = [];
  readonly #stop = new AbortController();
  readonly #stopListening: () => void;
  #hasAll = false;

  constructor(
    private readonly session: Session,
    terms: Omit<Terms, "token" | "onLost">,
  ) {
    const onLost = (loss: LockLost) => {
      this.loss ??= loss;
      this.#stop.abort(loss);
    };
    this.#terms = { ...terms, token: crypto.randomUUID(), onLost };
    this.#stopListening = onAbort(terms.signal, (reason) => this.#stop.abort(reason));
  }

  /** Undefined if a lock was lost before all were held. */
  async acquire(paths: Map<string, string>): Promise<Hold | undefined> {
    const grants: [string, Grant][] = [];
    // Every caller takes names in this order, so none can deadlock.
    for (const [name, path] of [...paths].sort(([a], [b]) => compareAsUtf8(a, b))) {
      const lease = new Lease(this.session, name, this.#terms);
      this.#leases.push(lease);
      grants.push([name, await lease.acquire(path)]);
      this.#checkClock();
      if (this.loss) return undefined;
    }
    if (!grants[0]) throw new TypeError("A lock needs a name");
    this.#terms.signal?.throwIfAborted();
    this.#hasAll = true;
    const [name, { fence, slot = null, members = [] }] = grants[0];
    const fences = Object.fromEntries(grants.map(([name, grant]) => [name, grant.fence]));
    return { name, fence, fences, slot, members, token: this.#terms.token, signal: this.#signal() };
  }

  async release(): Promise<void> {
    this.#checkClock();
    this.#stopListening();
    for (const lease of this.#leases) lease.end();
    // What is lost or was never granted is not worth a long outage.
    const until = now() + (this.#hasAll && !this.loss ? this.session.retryForMs : 0);
    await Promise.all(this.#leases.map((lease) => lease.release(until)));
  }

  #checkClock(): void {
    for (const lease of this.#leases) lease.checkClock();
  }

  /** A signal that reads the clock whenever it is asked, so that it is right before the timers have run. */
  #signal(): AbortSignal {
    const { signal } = this.#stop;
    const checked = (member: keyof AbortSignal) => ({
      get: () => {
        this.#checkClock();
        return Reflect.get(AbortSignal.prototype, member, signal);
      },
    });
    return Object.defineProperties(signal, { aborted: checked("aborted"), throwIfAborted: checked("throwIfAborted") });
  }
}

/** The service's order. JavaScript's own differs for characters beyond U+FFFF. */
function compareAsUtf8(a: string, b: string): number {
  const [left, right] = [new TextEncoder().encode(a), new TextEncoder().encode(b)];
  const index = left.findIndex((byte, at) => byte !== right[at]);
  return index < 0 ? left.length - right.length : (left[index] ?? 0) - (right[index] ?? -1);
}
