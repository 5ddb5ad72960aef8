// Requests to the service, with the job's ID token.

import { randomUUID } from "node:crypto";
import { Failure, input, tell } from "./runner.mjs";

/**
 * The status is 0 if there was no answer.
 * @typedef {{status: number, body: Record<string, any>}} Answer
 */

/** The service answers within 5 s of the end of a request's own wait. */
const ANSWER_MS = 6000;
const FETCH_TOKEN_MS = 3000;

/** Matrix jobs and re-runs share the run's id, so the lock's token is random. */
const lockToken = randomUUID();
let idToken = { text: "", replaceAt: 0 };

/** An ID token lasts minutes. If a new one cannot be had, the old one may still work. */
async function bearer() {
  const { ACTIONS_ID_TOKEN_REQUEST_URL: source, ACTIONS_ID_TOKEN_REQUEST_TOKEN: secret } = process.env;
  if (input("api-key") || !source || performance.now() < idToken.replaceAt) return input("api-key") || idToken.text;
  try {
    const url = new URL(source);
    url.searchParams.set("audience", input("audience"));
    const [headers, asked] = [{ Authorization: `Bearer ${secret}` }, performance.now()];
    const response = await fetch(url, { headers, signal: AbortSignal.timeout(FETCH_TOKEN_MS) });
    if (!response.ok) throw new Error(`GitHub answered ${response.status} for the ID token`);
    const { value } = /** @type {{value: string}} */ (await response.json());
    tell("add-mask", value);
    const { iat, exp } = JSON.parse(Buffer.from(value.split(".")[1], "base64url").toString());
    idToken = { text: value, replaceAt: asked + ((exp - iat) * 1000) / 3 };
  } catch (error) {
    if (!idToken.text) throw error;
  }
  return idToken.text;
}

/**
 * Posts to the lock, or to one of its actions. Empty fields are left out.
 * @param {"" | "/renew" | "/release"} action @param {Record<string, string | number | undefined>} fields
 * @param {{waitMs?: number, signal?: AbortSignal}} [settings] @returns {Promise<Answer>}
 */
export async function post(action, fields, { waitMs = 0, signal } = {}) {
  const url = `${input("url").replace(/\/+$/, "")}/locks/${encodeURIComponent(input("name"))}${action}`;
  if (!/^https?:\/\//.test(url) || !URL.canParse(url)) throw new Failure(2, "`url` must be an http or https URL.");
  try {
    const key = await bearer();
    const response = await fetch(url, {
      method: "POST",
      // A redirect would turn the POST into a GET, whose 200 would look like a grant.
      redirect: "manual",
      headers: { "Lock-Token": lockToken, ...(key && { Authorization: `Bearer ${key}` }) },
      body: JSON.stringify(fields, (_, value) => (value === "" ? undefined : value)),
      signal: AbortSignal.any([AbortSignal.timeout(waitMs + ANSWER_MS), ...(signal ? [signal] : [])]),
    });
    const body = /** @type {Answer["body"]} */ (await response.json().catch(() => ({})));
    if (response.ok && body?.name !== input("name")) throw new Error("the answer is not about this lock");
    return { status: response.status, body: { detail: `The answer was ${response.status}.`, ...body } };
  } catch (error) {
    const { message, code = "" } = /** @type {any} */ (error).cause ?? error;
    // No retry mends a certificate.
    if (/CERT|SELF_SIGNED|UNABLE_TO_/.test(code) && !action) throw new Failure(69, `TLS failed: ${message}.`);
    return { status: 0, body: { detail: `No answer: ${message}.` } };
  }
}

/** @param {Answer} answer */
export const isTransient = ({ status }) => [0, 408, 429, 500, 502, 503, 504].includes(status);
