// Freezes: what they cover, and setting and lifting them.

import { change, list, pathOf, unless, withQuery } from "../api.js";
import { msSince } from "../clock.js";
import { ask, field, noteField } from "../dialog.js";
import { h } from "../dom.js";
import { isAdmin } from "../session.js";
import { duration } from "../words.js";
import { badge, facts, name, summary, time } from "./frame.js";

/** @import {Freeze, Listing} from "../types.js" */

/** All of them. A store that cannot freeze has none. */
export async function readFreezes() {
  /** @type {Listing<Freeze> | null} */
  const freezes = await unless(501, null, list("freezes", Infinity));
  return freezes?.items ?? [];
}

/** Those that cover a lock, now or later. @param {Freeze[]} freezes @param {string} lock */
export const covering = (freezes, lock) => freezes.filter(({ prefix }) => lock.startsWith(prefix));

/** @param {Freeze[]} freezes */
export const freezeList = (freezes) => h("ul", { class: "rows" }, freezes.map(freezeRow));

/** @param {Freeze[]} freezes */
export const freezeBanner = (freezes) =>
  freezes.length > 0 && h("section", { class: "panel frozen", "aria-label": "Freezes" }, freezeList(freezes));

/** @param {Freeze} freeze */
function freezeRow(freeze) {
  const { prefix, reason, actor, starts_at, expires_at } = freeze;
  const lift = { class: "small", type: "button", "aria-label": `Lift ${prefix}`, onclick: () => askToLift(freeze) };
  const planned = starts_at !== null && msSince(starts_at) < 0 && starts_at;
  const about = facts(
    planned && ["from ", time(planned)],
    ["until ", time(expires_at)],
    planned ? `starts in ${duration(-msSince(planned))}` : `${duration(-msSince(expires_at))} left`,
    actor && `by ${actor}`,
  );
  const state = planned ? badge("warning", "planned") : badge("bad", "frozen");
  return h(
    "li",
    { class: "freeze", key: `${prefix}\n${reason}` },
    h("div", { class: "who" }, h("h3", {}, name(prefix)), state, h("bdi", {}, reason), about),
    isAdmin() && h("button", lift, "Lift"),
  );
}

/** @param {string} prefix What the form starts with. */
export const freezeButton = (prefix) =>
  isAdmin() && h("button", { type: "button", onclick: () => askToFreeze(prefix) }, "Freeze…");

/** @param {string} prefix */
function askToFreeze(prefix) {
  ask({
    title: "Freeze locks",
    content: [
      field("Names that start with", { name: "prefix", value: prefix, placeholder: "deploy:", autocapitalize: "off" }),
      field("Reason", { name: "reason", placeholder: "Shown to everyone who is kept waiting" }),
      field("For how long, such as 30m, 2h or 3d", { name: "ttl", value: "1h", autocapitalize: "off" }),
      field("Starting at, in your time zone (empty for now)", { name: "start", type: "datetime-local" }, false),
      h("p", {}, "These locks get no new holder. Present holders go on, and waiters keep their order."),
    ],
    verb: "Freeze",
    async act({ prefix, reason, ttl, start }) {
      const starts_at = start ? new Date(start).toISOString() : undefined;
      // A phone's keyboard adds a space after a word, and with it the prefix would freeze nothing.
      const path = pathOf("freezes", prefix.trim());
      /** @type {Freeze} */
      const { warnings } = await change("PUT", path, { reason, ttl: ttl.trim(), starts_at });
      return { done: `${start ? "Planned a freeze of" : "Froze"} ${prefix.trim()}`, warnings };
    },
  });
}

/** @param {Freeze} freeze */
function askToLift({ prefix, reason }) {
  ask({
    title: "Lift this freeze?",
    content: [
      summary({ Prefix: name(prefix), Reason: reason }),
      h("p", {}, "Waiters are served at once, unless another freeze covers their lock."),
      noteField(),
    ],
    verb: "Lift",
    async act({ note }) {
      // The reason spares any other freeze of the prefix, also one that was set while this question was open.
      await change("DELETE", withQuery(pathOf("freezes", prefix), { reason, note }));
      return { done: `Lifted the freeze of ${prefix}` };
    },
  });
}
