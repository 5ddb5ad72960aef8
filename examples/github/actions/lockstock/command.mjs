// The guarded command. It has a process group of its own, so that all that it starts can be stopped with it.

import { spawn } from "node:child_process";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

/** The time between SIGTERM and SIGKILL. It leaves a cancelled step time to release. */
export const GRACE_MS = 5000;

/**
 * Kills the group `$1` unless a line comes within `$2` seconds, which gives the seconds for the next. So the command
 * ends before its lease even if this process hangs, and at once if this process is killed.
 */
const GUARD = 'left=$2; while read -r -t "$left" left; do :; done; kill -KILL -- "-$1"';

/** Runs the script `$1` as a `run` step would, but only once a line says that its guard exists. */
const START = 'read -r && exec bash --noprofile --norc -eo pipefail -c "$1" < /dev/null';

/** @param {number} at A time of `performance.now()`. */
const secondsUntil = (at) => `${Math.max(1, Math.floor((at - performance.now()) / 1000))}`;

export class Command {
  /** @param {string} script @param {NodeJS.ProcessEnv} env @param {number} killAt */
  constructor(script, env, killAt) {
    const flags = ["--norc", "-c", START, "start", script];
    const child = spawn("bash", flags, { detached: true, env, stdio: ["pipe", "inherit", "inherit"] });
    this.group = /** @type {number} */ (child.pid);
    const guard = ["--norc", "-c", GUARD, "guard", `${this.group}`, secondsUntil(killAt)];
    this.guard = spawn("bash", guard, { detached: true, stdio: ["pipe", "ignore", "ignore"] });
    for (const { stdin } of [child, this.guard]) stdin.on("error", () => {});
    child.stdin.end("\n");
    /** Its exit status, once it has ended. @type {number | undefined} */
    this.status = undefined;
    child.on("exit", (status, signal) => {
      this.status = status ?? 128 + constants.signals[signal ?? "SIGKILL"];
    });
  }

  /** @param {number} killAt */
  allowUntil(killAt) {
    this.guard.stdin.write(`${secondsUntil(killAt)}\n`);
  }

  /** Ends once nothing of the command runs. */
  async stop() {
    for (const [signal, ms] of /** @type {const} */ ([
      ["SIGTERM", GRACE_MS],
      ["SIGKILL", 500],
    ])) {
      const until = performance.now() + ms;
      this.#signal(signal);
      while (this.#signal(0) && performance.now() < until) await sleep(20);
    }
    this.guard.kill("SIGKILL");
  }

  /** Returns whether any process is left. @param {NodeJS.Signals | 0} signal */
  #signal(signal) {
    try {
      return process.kill(-this.group, signal);
    } catch {
      return false;
    }
  }
}
