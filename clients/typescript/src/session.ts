// Requests, their retries, and what their failures mean.

import { type Check, refusesAnother } from "./answers.js";
import { LockstockError, OutcomeUnknown, Unavailable } from "./errors.js";
import { now, onAbort, sleep } from "./time.js";
import type { Cancellable, ClientOptions, Problem } from "./types.js";
import { duration, errorFor, fromWire, headerText, toWire } from "./wire.js";

/** The service answers within 5 s of the end of a request's own wait. */
export const ANSWER_TIME_MS = 6000;
/** A request that fails as its time ends is still repeated for this long. */
const GRACE_MS = 2000;

export interface Request extends Cancellable {
  method: string;
  path: string;
  /** A success that fails this counts as a lost reply. */
  check: Check;
  fields?: object;
  token?: string | undefined;
  key?: string | undefined;
  ifVersion?: number | undefined;
  timeoutMs?: number;
}

export interface Answer<T> {
  body: T;
  sentAt: number;
}

/** What a client knows of its service. */
export class Session {
  readonly retryForMs: number;
  /** Whether the service has ever answered an acquire. */
  hasAnswered = false;
  keepsPlaces = true;
  readonly #url: URL;
  readonly #authorization: string | undefined;

  constructor({ url, apiKey, retryForMs = 10_000 }: ClientOptions) {
    if (!/^\s*https?:\/\/[^@]+$/i.test(url)) throw new TypeError("url must be http:// or https://, with no password");
    this.#url = new URL(url);
    if (this.#url.search || this.#url.hash) throw new TypeError("url must have no query or fragment");
    this.#authorization = apiKey ? `Bearer ${headerText("apiKey", apiKey.trim())}` : undefined;
    this.retryForMs = duration("retryForMs", retryForMs);
  }

  async send<T>(request: Request, until?: number): Promise<T> {
    return (await this.insist<T>(() => request, until)).body;
  }

  /** Sends all tries under one idempotency key, so that they have one effect. */
  change<T>({ key = crypto.randomUUID(), ...request }: Request, until?: number): Promise<T> {
    return this.send({ ...request, key: headerText("key", key) }, until);
  }

  /** Repeats a request through an outage. */
  async insist<T>(nextTry: () => Request, until = now() + this.retryForMs): Promise<Answer<T>> {
    let failedAt: number | undefined;
    let mayBeApplied = false;
    let backoffMs = 0;
    for (;;) {
      const [request, sentAt] = [nextTry(), now()];
      try {
        return await this.tryOnce<T>(request);
      } catch (error) {
        if (!(error instanceof Unavailable || error instanceof OutcomeUnknown)) throw error;
        failedAt ??= now();
        mayBeApplied ||= error instanceof OutcomeUnknown;
        if (now() >= Math.max(until, failedAt + Math.min(GRACE_MS, this.retryForMs))) {
          throw givenUp(error, mayBeApplied ? request.key : undefined);
        }
      }
      // A wait that a proxy cut is no sign of overload, so it is taken up again at once.
      backoffMs = now() - sentAt > 250 ? 50 : Math.min(1000, backoffMs * 2 + 50);
      await sleep(backoffMs * (0.5 + Math.random() / 2), request.signal);
    }
  }

  async tryOnce<T>(request: Request): Promise<Answer<T>> {
    const sentAt = now();
    const { ok, status, text } = await this.#exchange(request);
    const body = status === 204 ? {} : fromWire(text);
    if (body && (ok ? !request.check(body) : refusesAnother(body, request.path))) {
      throw new OutcomeUnknown(`The answer from ${this.#url.host} is not one to this request`);
    }
    if (ok && body) {
      for (const warning of [body.warnings ?? []].flat()) console.warn(`lockstock: ${warning}`);
      return { body: body as T, sentAt };
    }
    if (typeof body?.code === "string" && typeof body.detail === "string") throw errorFor(body as Problem);
    const mayPass = [408, 429, 500, 502, 503, 504].includes(status);
    throw new (mayPass ? OutcomeUnknown : LockstockError)(
      `The answer from ${this.#url.host} (${status}) is not Lockstock's`,
    );
  }

  async #exchange(request: Request): Promise<{ ok: boolean; status: number; text: string }> {
    const { method, path, signal, timeoutMs = ANSWER_TIME_MS } = request;
    const fields = toWire(request.fields ?? {});
    const url = new URL(this.#url.href.replace(/\/$/, "") + path);
    for (const [name, values] of method === "GET" ? Object.entries(fields) : []) {
      for (const value of [values].flat()) url.searchParams.append(name, `${value}`);
    }
    const body = method === "GET" ? null : JSON.stringify(fields);

    const cut = new AbortController();
    const timer = setTimeout(() => cut.abort(new Error("it timed out")), timeoutMs);
    const stopListening = onAbort(signal, (reason) => cut.abort(reason));
    try {
      // A redirect would turn a POST into a GET, whose 200 is no grant.
      const headers = this.#headers(request);
      const response = await fetch(url, { method, headers, body, redirect: "manual", signal: cut.signal });
      return { ok: response.ok, status: response.status, text: await response.text() };
    } catch (error) {
      signal?.throwIfAborted();
      const cause = ((error as Error).cause ?? error) as Failure;
      const message = `No answer from ${url.host}: ${cause.message || cause.code}`;
      throw new (cameBeforeSending(cause) ? Unavailable : OutcomeUnknown)(message, undefined, { cause });
    } finally {
      clearTimeout(timer);
      stopListening();
    }
  }

  #headers({ token, key, ifVersion }: Request): [string, string][] {
    const headers = {
      "Content-Type": "application/json",
      Authorization: this.#authorization,
      "Lock-Token": token,
      "Idempotency-Key": key,
      "If-Match": ifVersion === undefined ? undefined : `"${ifVersion}"`,
    };
    return Object.entries(headers).filter((header): header is [string, string] => header[1] !== undefined);
  }
}

type Failure = Error & { code?: string; syscall?: string; errors?: Failure[] };

/** The codes of Node.js for a connection that timed out, a failed handshake, and a certificate that is not trusted. */
const NOT_CONNECTED =
  /^UND_ERR_CONNECT_TIMEOUT$|^ERR_SSL_WRONG_VERSION_NUMBER$|HANDSHAKE|CERT|^UNABLE_TO_|^INVALID_(CA|PURPOSE)$/;

function cameBeforeSending({ code = "", syscall = "", message, errors }: Failure): boolean {
  // A host with several addresses gives one failure for each.
  if (errors) return errors.every(cameBeforeSending);
  // `fetch` refuses some ports, such as 6000, and gives no code for that or for a handshake that was cut.
  const isUncoded = /^bad port$|before secure TLS connection/.test(message);
  return ["connect", "getaddrinfo"].includes(syscall) || NOT_CONNECTED.test(code) || isUncoded;
}

function givenUp(last: LockstockError, keyInDoubt: string | undefined): LockstockError {
  if (!keyInDoubt) return new Unavailable(last.message, last.problem, { cause: last.cause });
  const message = `This may have been applied: repeat it with the error's key. ${last.message}`;
  return Object.assign(new OutcomeUnknown(message, last.problem, { cause: last.cause }), { key: keyInDoubt });
}
