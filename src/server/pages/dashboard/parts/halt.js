// The banner of a store that has lost writes, and the button that resumes it.

import { change, read } from "../api.js";
import { ask, noteField } from "../dialog.js";
import { find, h, render } from "../dom.js";
import { isAdmin, prefixes } from "../session.js";

/** @import {Halt} from "../types.js" */

/** @returns {Promise<Halt>} */
export const readHalt = () => read("halt");

/** @param {Halt | undefined} halt */
export function showHalt(halt) {
  const mayResume = isAdmin() && prefixes().length === 0;
  render(
    find("#halt"),
    halt?.halted && [
      h("h2", {}, "Halted: the store has lost writes"),
      h("p", {}, halt.detail),
      mayResume && h("button", { type: "button", onclick: askToResume }, "Resume…"),
    ],
  );
}

function askToResume() {
  ask({
    title: "Resume grants and sales?",
    content: [
      h("p", {}, "Units whose sale was lost will be sold again, unless you have counted the stock since."),
      h("p", {}, "A lock whose grant was lost will be granted again, even if its first holder is still at work."),
      noteField(),
    ],
    verb: "Resume",
    async act({ note }) {
      await change("POST", "resume", { note: note || undefined });
      return { done: "Resumed" };
    },
  });
}
