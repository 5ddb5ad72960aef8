// What the action says to GitHub's runner, and hears from it.

import { appendFileSync } from "node:fs";

/** It is empty if the input is not set. @param {string} name */
export const input = (name) => (process.env[`INPUT_${name.toUpperCase()}`] ?? "").trim();

/** Other people's text must not be read as a workflow command. @param {string} text */
const oneLine = (text) => text.replace(/[\r\n]/g, " ").replaceAll("##[", "## [");

/** @param {string} text */
export const say = (text) => console.log(`lockstock: ${oneLine(text)}`);

/** @param {"error" | "warning" | "add-mask"} command @param {string} text */
export const tell = (command, text) => console.log(`::${command}::${oneLine(text).replaceAll("%", "%25")}`);

/** @param {string} name @param {number} value */
export function setOutput(name, value) {
  if (process.env.GITHUB_OUTPUT) appendFileSync(process.env.GITHUB_OUTPUT, `${name}=${value}\n`);
}

/** Ends the step with an exit status of `lockstock run`. */
export class Failure extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// A cancelled step gets SIGINT, then SIGTERM after 7.5 s, and is killed after 10 s.
const cancellation = new AbortController();
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => cancellation.abort());
export const cancelled = cancellation.signal;
