// Evicting a holder or a waiter.

import { change, pathOf, read } from "../api.js";
import { ask, noteField } from "../dialog.js";
import { h } from "../dom.js";
import { isAdmin } from "../session.js";
import { counted, ownerOf } from "../words.js";
import { name, owner, summary } from "./frame.js";

/** @import {Holder, Lock, Waiter} from "../types.js" */

/** @param {Holder | Waiter} target */
const kindOf = (target) => ("fence" in target ? "holder" : "waiter");

/** @param {Lock} lock @param {Holder | Waiter} target */
export function evictButton(lock, target) {
  const label = `Evict ${kindOf(target)} ${ownerOf(target)} from ${lock.name}`;
  const onclick = () => askToEvict(lock, target);
  return isAdmin() && h("button", { class: "small", type: "button", "aria-label": label, onclick }, "Evict");
}

/** @param {Lock} lock @param {Holder | Waiter} target */
function askToEvict(lock, target) {
  const path = pathOf("locks", lock.name);
  // A token keeps its id from the queue to its hold, and from one hold to the next. `only` and `fence` spare those.
  const fields = { id: target.id, only: kindOf(target), fence: "fence" in target ? target.fence : undefined };
  // If an answer is lost, confirming again gets that answer.
  const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  ask({
    title: `Evict this ${kindOf(target)}?`,
    content: [summary({ Lock: name(lock.name), Owner: owner(target) }), h("p", {}, effect(lock, target)), noteField()],
    verb: "Evict",
    async act({ note }) {
      /** @type {{evicted: number}} */
      const { evicted } = await change("POST", `${path}/evict`, { ...fields, note: note || undefined }, headers);
      if (evicted) return { done: `Evicted the ${kindOf(target)} from ${lock.name}` };
      return { declined: `Nothing was evicted. ${whyNot(await read(path), target)}` };
    },
  });
}

/** @param {Lock} lock @param {Holder | Waiter} target */
function effect(lock, target) {
  if (!("fence" in target)) return "It loses its place in the queue, and its request fails.";
  return `${whatIsFreed(lock, target)} Evicting does not stop the job: it may go on working until it next tries to renew.`;
}

/** @param {Lock} lock @param {Holder} holder */
function whatIsFreed(lock, holder) {
  const others = lock.holder_count - 1;
  if (holder.members?.length) return "Its members go back to the pool.";
  if (lock.slots) return "Its slot becomes free.";
  if (others) return `The lock stays held by ${counted(others, "other reader")}, so it is not handed over.`;
  if (lock.freeze) return "The lock is frozen, so nobody gets it until that ends.";
  return lock.waiter_count ? "The lock passes to the first waiter." : "The lock becomes free.";
}

/** @param {Lock} lock As it is now. @param {Holder | Waiter} target */
function whyNot(lock, target) {
  if (lock.holders.some((holder) => holder.id === target.id)) {
    return kindOf(target) === "waiter"
      ? "This waiter got the lock while the question was open, and its job may be running."
      : "That hold has ended. The same token now has a newer hold, which was left alone.";
  }
  return kindOf(target) === "waiter" ? "It is no longer waiting." : "That hold had already ended.";
}
