// The store's clock, which this device's may be far from. The totals tell it, and it runs on from there.

/** The clock is set again after this long, since a device's timer drifts, and stops while it sleeps. */
const TRUSTED_MS = 60_000;
/** Following every wobble of the network would make the countdowns jitter. */
const WOBBLE_MS = 250;

let offsetMs = 0;
let setAt = -Infinity;

/** Milliseconds since 1970. */
export const now = () => performance.now() + offsetMs;

/** @param {string} instant */
export const msSince = (instant) => now() - Date.parse(instant);

export const isClockSet = () => Math.abs(Date.now() - setAt) < TRUSTED_MS;

/** @param {string} instant The store's time, just read. */
export function setClock(instant) {
  const lagMs = -msSince(instant);
  if (Math.abs(lagMs) > WOBBLE_MS) offsetMs += lagMs;
  setAt = Date.now();
}
