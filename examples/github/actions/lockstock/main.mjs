// Waits for the lock, renews it while the command runs, and frees it once the command has stopped.

import { setTimeout as sleep } from "node:timers/promises";
import { Command, GRACE_MS } from "./command.mjs";
import { cancelled, Failure, input, say, setOutput, tell } from "./runner.mjs";
import { isTransient, post } from "./service.mjs";

/** @typedef {{fence: number, termAt: number, killAt: number, renewEvery: number}} Lease */

/** Under the idle limit of common proxies. The place in the queue is kept from one request to the next. */
const POLL_MS = 10_000;
/** Only a renewal notices an eviction, so even a long lease is renewed this often. */
const LONGEST_RENEW_MS = 2000;

/** @param {Record<string, any>} refusal */
function whoIsAhead({ code, lock, reason, expires_at, detail }) {
  if (code === "frozen") return `frozen until ${expires_at}: ${reason}`;
  if (code !== "lock_busy") return detail;
  const owners = (/** @type {any[]} */ all) => all.map((it) => it.owner ?? "an unnamed job").join(", ");
  const place = lock.waiters.findIndex((/** @type {any} */ it) => it.mine);
  const ahead = place < 0 ? lock.waiters : lock.waiters.slice(0, place);
  return `held by ${owners(lock.holders) || "nobody"}; ahead of this job: ${owners(ahead) || "nobody"}`;
}

/** Returns the fence. */
async function acquire() {
  const { GITHUB_SERVER_URL: server, GITHUB_REPOSITORY: repository, GITHUB_RUN_ID: run } = process.env;
  const names = ["ttl", "history", "sequence", "priority", "note", "override-freeze"];
  const fields = Object.fromEntries(names.map((name) => [name.replace("-", "_"), input(name)]));
  Object.assign(fields, { owner: `${server}/${repository}/actions/runs/${run}`, keep_place: "30s" });
  const deadline = performance.now() + Number(input("wait-seconds")) * 1000;
  // The first request does not wait, so that the log says at once why the job does.
  for (let waitMs = 0, said = ""; !cancelled.aborted; ) {
    const answer = await post("", { ...fields, wait: `${waitMs}ms` }, { waitMs, signal: cancelled });
    const { code, detail, fence, warnings = [] } = answer.body;
    if (answer.status === 200) {
      for (const warning of warnings) tell("warning", warning);
      return /** @type {number} */ (fence);
    }
    if (cancelled.aborted) break;
    if (code === "outdated") throw new Failure(76, `A newer run goes instead. ${detail}`);
    // RedLock has no queue to keep a place in.
    if (code === "unsupported" && fields.keep_place) fields.keep_place = "";
    else if (isTransient(answer)) await sleep(1000);
    else if (code === "unauthenticated") throw new Failure(69, `${detail} Has the job \`id-token: write\`?`);
    else if (code !== "lock_busy" && code !== "frozen") throw new Failure(69, `Refused. ${detail}`);
    const state = whoIsAhead(answer.body);
    if (state !== said) say(`waiting for ${input("name")}: ${state}`);
    [said, waitMs] = [state, Math.ceil(Math.min(POLL_MS, deadline - performance.now()))];
    if (waitMs <= 0) throw new Failure(isTransient(answer) ? 69 : 75, `Not granted in time: ${state}`);
  }
  throw new Failure(130, "Cancelled.");
}

/**
 * A lease is counted from when its request was sent, and a tenth of it is left for drifting clocks.
 * @param {number} fence @returns {Promise<Lease | "lost" | undefined>} Nothing, if there is no answer.
 */
async function renew(fence) {
  const sent = performance.now();
  const { status, body } = await post("/renew", { fence });
  if (status !== 200) return body.code === "not_held" ? "lost" : undefined;
  const [killAt, fifth] = [sent + 0.9 * body.ttl_ms, body.ttl_ms / 5];
  return { fence, killAt, termAt: killAt - Math.min(GRACE_MS, fifth), renewEvery: Math.min(LONGEST_RENEW_MS, fifth) };
}

/** A grant does not say when its lease began, so the command starts only after a renewal. @param {number} fence */
async function confirm(fence) {
  for (let tries = 0; tries < 30 && !cancelled.aborted; tries++) {
    const lease = await renew(fence);
    if (lease === "lost") break;
    if (lease && performance.now() < lease.termAt) return lease;
    await sleep(1000);
  }
  throw cancelled.aborted ? new Failure(130, "Cancelled.") : new Failure(74, "The lock was lost at once.");
}

/** Returns the command's exit status, once nothing of it runs. @param {Lease} first */
async function runUnder(first) {
  const { "INPUT_API-KEY": _, ...env } = process.env;
  const command = new Command(input("run"), { ...env, LOCKSTOCK_FENCE: `${first.fence}` }, first.killAt);
  let [lease, isLost] = [first, false];
  const renewing = setInterval(async () => {
    const next = await renew(lease.fence);
    if (next === "lost") isLost = true;
    else if (next && next.killAt > lease.killAt && performance.now() < lease.termAt) {
      lease = next;
      command.allowUntil(lease.killAt);
    }
  }, first.renewEvery);
  try {
    for (;;) {
      await sleep(50);
      const { status } = command;
      if (isLost) throw new Failure(74, "The lock is lost, so the command was stopped.");
      if (performance.now() >= lease.termAt) throw new Failure(74, "The lock could not be renewed in time.");
      if (cancelled.aborted) throw new Failure(130, "Cancelled, and the command was stopped.");
      if (status !== undefined) return status;
    }
  } finally {
    await command.stop();
    clearInterval(renewing);
  }
}

/** Frees the lock, or the place in its queue. @param {number | undefined} fence @param {string} note */
async function release(fence, note) {
  const signal = AbortSignal.timeout(cancelled.aborted ? 2000 : 10_000);
  while (!signal.aborted) {
    if (!isTransient(await post("/release", { fence, note }, { signal })) || !fence) return;
    await sleep(250);
  }
  tell("warning", "The lock is left to expire, since the service does not answer.");
}

/** @type {number | undefined} */
let fence;
let status = 0;
try {
  const missing = ["url", "name", "run"].find((name) => !input(name));
  if (missing) throw new Failure(2, `The input \`${missing}\` is empty.`);
  if (!/^\d+$/.test(input("wait-seconds"))) throw new Failure(2, "`wait-seconds` must be a whole number.");
  fence = await acquire();
  setOutput("fence", fence);
  say(`holding ${input("name")}`);
  status = await runUnder(await confirm(fence));
} catch (error) {
  tell("error", /** @type {Error} */ (error).message);
  status = error instanceof Failure ? error.status : 1;
}
if (fence || status !== 2) await release(fence, `exit status ${status}`);
process.exit(status);
