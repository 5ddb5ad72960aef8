// One lock's life: waiting for it, renewing it and releasing it.

import { isGrant, isRelease } from "./answers.js";
import { LockBusy, LockLost, LockstockError, Unavailable, Unsupported } from "./errors.js";
import { ANSWER_TIME_MS, type Answer, type Request, type Session } from "./session.js";
import { nextPollMs, now, sleep } from "./time.js";
import { segment } from "./wire.js";

/** The part of a lease that is relied on. The rest allows for a slow clock, and for the work to stop. */
const TRUSTED = 0.9;
/** A renewal is also how an eviction is noticed, so even a long lease is renewed this often. */
const LONGEST_INTERVAL_MS = 5000;

export interface Grant {
  fence: number;
  ttlMs: number;
  slot?: number | null;
  members?: string[];
}

/** What all the leases of one block share. */
export interface Terms {
  token: string;
  ttlMs: number;
  deadline: number;
  fields: object;
  signal: AbortSignal | undefined;
  onLost: (loss: LockLost) => void;
}

export class Lease {
  grant: Grant | undefined;
  readonly #path: string;
  /** Aborts when the work is over or the lock is lost, and so stops the renewals. */
  readonly #end = new AbortController();
  #sureUntil = Number.NEGATIVE_INFINITY;
  #expiry: ReturnType<typeof setTimeout> | undefined;
  #isAsking = false;
  #mayHavePlace = false;

  constructor(
    private readonly session: Session,
    readonly name: string,
    private readonly terms: Terms,
  ) {
    this.#path = `/locks/${segment(name)}`;
  }

  /** Returns once the lock has been granted. By then it may already be lost. */
  async acquire(path: string): Promise<Grant> {
    const { ttlMs, deadline, signal } = this.terms;
    let answer = await this.#wait(path);
    this.grant = answer.body;
    this.session.hasAnswered = true;
    try {
      // After a wait, the lease began at some unknown moment of it.
      if (now() - answer.sentAt > ttlMs / 10) {
        answer = await this.session.insist<Grant>(() => ({ ...this.#renewal(), signal }), deadline);
      }
      this.#trust(answer);
    } catch (error) {
      if (!(error instanceof LockLost)) throw error;
    }
    // It rejects only because the lease has ended.
    this.#keepRenewing().catch(() => {});
    return this.grant;
  }

  /** Reports a loss if the lease may have ended. Timers alone would be late after a blocked loop or a paused process. */
  checkClock(): void {
    if (!this.#end.signal.aborted && now() >= this.#sureUntil) this.#lose("it could not be renewed in time");
  }

  /** The work is over, so the lease no longer has to last. */
  end(): void {
    clearTimeout(this.#expiry);
    this.#end.abort();
  }

  async release(until: number): Promise<void> {
    try {
      if (this.grant) await this.#release({ fence: this.grant.fence, all: true }, until);
      else if (this.#isAsking || this.#mayHavePlace) await this.#leaveQueue();
    } catch (error) {
      if (!(error instanceof LockLost)) {
        console.warn(`lockstock: could not release ${JSON.stringify(this.name)}, which will run out: ${error}`);
      } else if (now() < this.#sureUntil) {
        // A lease that ran out during a slow release had outlasted the work, and is no loss.
        this.#lose("it was gone at its release");
      }
    }
  }

  /** Asks again and again with one token, which resumes at the place that was kept. */
  async #wait(path: string): Promise<Answer<Grant>> {
    const { token, ttlMs, deadline, signal } = this.terms;
    // A waiter that dies costs the others about what a holder that dies does.
    let keepPlaceMs = this.session.keepsPlaces ? Math.min(Math.max(ttlMs, 10_000), 60_000) : undefined;
    const nextTry = (waitMs: number): Request => {
      this.#mayHavePlace ||= waitMs > 0;
      const fields = { ...this.terms.fields, ttlMs, waitMs, keepPlaceMs: waitMs ? keepPlaceMs : undefined };
      return {
        method: "POST",
        path,
        check: isGrant(this.name),
        fields,
        token,
        signal,
        timeoutMs: waitMs + ANSWER_TIME_MS,
      };
    };
    for (;;) {
      this.#isAsking = true;
      try {
        // Even a wait without end gives up on an address that has never answered. A brief try finds that out.
        if (!Number.isFinite(deadline) && !this.session.hasAnswered) return await this.session.insist(() => nextTry(1));
        return await this.session.insist(() => nextTry(nextPollMs(deadline)), deadline);
      } catch (error) {
        if (!(error instanceof LockstockError)) throw error;
        this.#isAsking = error instanceof Unavailable;
        this.session.hasAnswered ||= !this.#isAsking;
        // Only a delayed copy of an earlier try can have superseded this one.
        if (error.code === "superseded" || (error instanceof LockBusy && now() < deadline)) continue;
        if (!(error instanceof Unsupported && keepPlaceMs)) throw error;
        // RedLock has no queue to keep a place in.
        keepPlaceMs = undefined;
        this.session.keepsPlaces = false;
      }
    }
  }

  async #keepRenewing(): Promise<void> {
    const { signal } = this.#end;
    const intervalMs = Math.min(this.terms.ttlMs / 3, LONGEST_INTERVAL_MS);
    let pauseMs = Math.min(intervalMs, (this.#sureUntil - now()) / 3);
    for (;;) {
      await sleep(Math.max(0, pauseMs), signal);
      this.checkClock();
      try {
        const answer = await this.session.tryOnce<Grant>({ ...this.#renewal(), signal, timeoutMs: intervalMs });
        this.checkClock();
        if (!signal.aborted) this.#trust(answer);
        pauseMs = answer.sentAt + intervalMs - now();
      } catch (error) {
        // A renewal that the release overtook shows no loss.
        if (error instanceof LockLost && !signal.aborted) this.#lose("it was evicted, or its lease ran out");
        pauseMs = intervalMs / 10;
      }
    }
  }

  #renewal(): Request {
    const { token, ttlMs } = this.terms;
    const fields = { fence: this.grant?.fence, ttlMs };
    return { method: "POST", path: `${this.#path}/renew`, check: isGrant(this.name), fields, token };
  }

  /** Counts from when the request was sent, since the service started counting no earlier. */
  #trust({ body, sentAt }: Answer<Grant>): void {
    this.#sureUntil = sentAt + Math.min(body.ttlMs, this.terms.ttlMs) * TRUSTED;
    clearTimeout(this.#expiry);
    // A longer delay overflows the timer.
    const delayMs = Math.max(0, Math.min(this.#sureUntil - now(), 2 ** 31 - 1));
    this.#expiry = setTimeout(() => this.#lose("it could not be renewed in time"), delayMs);
  }

  #lose(why: string): void {
    this.end();
    this.terms.onLost(new LockLost(`The lock ${JSON.stringify(this.name)} was lost: ${why}`));
  }

  /** Gives up the place, or a grant whose answer never came. Its fence is unknown, but the token is ours alone. */
  async #leaveQueue(): Promise<void> {
    try {
      await this.#release({}, 0);
    } catch (error) {
      if (!(error instanceof LockLost && this.#isAsking)) throw error;
      // The release may have overtaken the acquire that it was to undo.
      await sleep(250);
      await this.#release({}, 0);
    }
  }

  #release(fields: object, until: number): Promise<unknown> {
    const { token } = this.terms;
    const path = `${this.#path}/release`;
    return this.session.change({ method: "POST", path, check: isRelease(this.name), fields, token }, until);
  }
}
