// Numbers, durations and times, as people read them.

import { now } from "./clock.js";

const UNITS = /** @type {const} */ ([
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
]);

export const number = new Intl.NumberFormat("en").format;
export const signed = new Intl.NumberFormat("en", { signDisplay: "exceptZero" }).format;
export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** The two largest units, as in `4m 10s`. @param {number} ms */
export function duration(ms) {
  let seconds = Math.max(0, Math.round(ms / 1000));
  const parts = UNITS.filter(([, size]) => size <= seconds)
    .slice(0, 2)
    .flatMap(([unit, size]) => {
      const count = Math.floor(seconds / size);
      seconds -= count * size;
      return count ? [`${count}${unit}`] : [];
    });
  return parts.join(" ") || "0s";
}

/** Like `duration`, but exact below a second. @param {number} ms */
export const lapse = (ms) => (ms < 1000 ? `${Math.max(0, Math.round(ms))}ms` : duration(ms));

export const day = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" }).format;
export const minute = new Intl.DateTimeFormat("en", { timeStyle: "short", hourCycle: "h23" }).format;
export const second = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" }).format;

/** The time in the reader's zone, with its day unless that is today. @param {number} time */
export function clockTime(time) {
  const isToday = new Date(time).toDateString() === new Date(now()).toDateString();
  return isToday ? second(time) : `${day(time)}, ${second(time)}`;
}

/** The reader's time zone, as in `GMT+1`. */
export const zone = new Intl.DateTimeFormat("en", { timeZoneName: "short" })
  .formatToParts()
  .find((part) => part.type === "timeZoneName")?.value;

/** @param {{owner: string | null}} subject */
export const ownerOf = (subject) => subject.owner || "no owner given";
