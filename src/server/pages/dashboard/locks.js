// Who holds each lock, and who waits for it.

import { now } from "./api.js";
import { askToEvict } from "./evict.js";
import { counted, drawRows, duration, find, number, ownerOf, sum, write } from "./view.js";

/** @import {Holder, Lock, Waiter} from "./api.js" */

const FOLDED_ROWS = 4;
/** A lease with less than this share left is shown as about to end. */
const LOW_SHARE = 0.2;

/** @param {Lock[]} locks @param {boolean} isPartial Whether the service has more than these. */
export function drawLocks(locks, isPartial) {
  const contendedFirst = locks.toSorted((a, b) => Math.sign(b.waiter_count) - Math.sign(a.waiter_count));
  drawRows(find("#locks"), "#lock-row", contendedFirst, (lock) => lock.name, drawLock);

  const orMore = isPartial ? "+" : "";
  const waits = locks.flatMap((lock) => lock.waiters.slice(0, 1)).map((first) => now() - Date.parse(first.since));
  write("#total-held", number(locks.filter((lock) => lock.locked).length) + orMore);
  const holders = sum(locks, (lock) => lock.holder_count);
  write("#note-held", locks.length ? `by ${counted(holders, "holder")}` : "all free");
  write("#total-waiting", number(sum(locks, (lock) => lock.waiter_count)) + orMore);
  write("#note-waiting", waits.length ? `longest ${duration(Math.max(...waits))}` : "no queue");
}

/** @param {HTMLElement} row @param {Lock} lock */
function drawLock(row, lock) {
  write(".name", lock.name, row);
  const mode = lock.slots ? `${number(lock.holder_count)} of ${counted(lock.slots, "slot")}` : lock.mode;
  write(".mode", mode ?? "", row).dataset.mode = lock.mode ?? "";
  write(".queued", lock.waiter_count ? `${number(lock.waiter_count)} waiting` : "", row);
  find(".handing-over", row).hidden = lock.holder_count > 0;

  const isUnfolded = row.classList.contains("unfolded");
  const holders = isUnfolded ? lock.holders : lock.holders.slice(0, FOLDED_ROWS);
  const waiters = isUnfolded ? lock.waiters : lock.waiters.slice(0, FOLDED_ROWS);
  const idOf = (/** @type {Holder | Waiter} */ party) => party.id;
  drawRows(find(".holders", row), "#holder-row", holders, idOf, (line, holder) => drawHolder(line, lock, holder));
  drawRows(find(".waiters", row), "#waiter-row", waiters, idOf, (chip, waiter, index) => {
    drawParty(chip, lock, waiter, "waiter");
    write(".place", `${index + 1}`, chip);
    const waited = duration(now() - Date.parse(waiter.since));
    write(".facts", waiter.mode === lock.mode ? waited : `${waiter.mode} · ${waited}`, chip);
  });

  const unseen = lock.holder_count + lock.waiter_count - holders.length - waiters.length;
  const fold = unseen ? `Show fewer (${number(unseen)} more are not listed)` : "Show fewer";
  const unfold = write(".unfold", isUnfolded ? fold : `${number(unseen)} more`, row);
  unfold.hidden = !isUnfolded && !unseen;
  unfold.ariaExpanded = `${isUnfolded}`;
  unfold.onclick = () => {
    row.classList.toggle("unfolded");
    drawLock(row, lock);
  };
}

/** @param {HTMLElement} row @param {Lock} lock @param {Holder} holder */
function drawHolder(row, lock, holder) {
  drawParty(row, lock, holder, "holder");
  const [acquired, expires] = [Date.parse(holder.acquired_at), Date.parse(holder.expires_at)];
  const facts = [
    holder.slot !== null && `slot ${holder.slot}`,
    `held ${duration(now() - acquired)}`,
    holder.count > 1 && `entered ${holder.count} times`,
    `fence ${holder.fence}`,
  ];
  write(".facts", facts.filter(Boolean).join(" · "), row);

  // A view does not say how long the lease is, so a renewal that was seen fills the bar again.
  if (row.dataset.expires !== holder.expires_at) {
    row.dataset.leaseMs = `${row.dataset.expires ? holder.ttl_ms : expires - acquired}`;
    row.dataset.expires = holder.expires_at;
  }
  const leftMs = Math.max(0, expires - now());
  const share = Math.min(1, leftMs / Number(row.dataset.leaseMs)) || 0;
  row.style.setProperty("--share", share.toFixed(4));
  row.dataset.mode = holder.mode;
  row.classList.toggle("low", share < LOW_SHARE);
  write(".left", `${duration(leftMs)} left`, row);
}

/** @param {HTMLElement} row @param {Lock} lock @param {Holder | Waiter} party @param {"holder" | "waiter"} kind */
function drawParty(row, lock, party, kind) {
  const owner = write(".owner", ownerOf(party), row);
  owner.title = ownerOf(party);
  owner.classList.toggle("nobody", !party.owner);
  const evict = find(".evict", row);
  evict.ariaLabel = `Evict ${kind} ${ownerOf(party)} from ${lock.name}`;
  evict.onclick = () => askToEvict(lock.name, party, kind);
}
