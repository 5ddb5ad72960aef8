// The question before a change, and the short message after it.

import { explain } from "./api.js";
import { find, h, render } from "./dom.js";

/** @import {Content} from "./dom.js" */
/**
 * `act` gives either `done`, which closes the dialog, or `declined`, which says in it why nothing was changed.
 * The service's `warnings` keep the dialog open until they have been read.
 * @typedef {object} Question
 * @property {string} title
 * @property {Content} content
 * @property {string} verb
 * @property {(fields: Record<string, string>) => Promise<{done: string, warnings?: string[]} | {declined: string}>} act
 */

const TOAST_MS = 5000;

const dialog = /** @type {HTMLDialogElement} */ (find("dialog"));
const form = /** @type {HTMLFormElement} */ (find("dialog form"));
/** @type {Question | undefined} */
let open;
let toastTimer = 0;

/** @param {string} message */
export function toast(message) {
  render(find("#toast"), message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => render(find("#toast"), ""), TOAST_MS);
}

/** @param {string} label @param {Record<string, string>} attributes @param {boolean} [isRequired] */
export const field = (label, attributes, isRequired = true) =>
  h(
    "label",
    { class: "field" },
    label,
    h("input", { ...(isRequired && { required: "" }), autocomplete: "off", ...attributes }),
  );

export const noteField = () => field("Note for the record (optional)", { name: "note" }, false);

export function closeDialog() {
  open = undefined;
  dialog.close();
  render(form, []);
}

/** @param {Question} question */
export function ask(question) {
  closeDialog();
  open = question;
  draw(question, "asking");
  dialog.showModal();
  // Enter in a field confirms, so the focus starts there only if the field must be filled in.
  find("dialog :is(input[required], .actions button)").focus();
}

/** @param {Question} question @param {"asking" | "busy" | "declined"} state @param {string} [message] */
function draw({ title, content, verb }, state, message) {
  form.ariaBusy = `${state === "busy"}`;
  render(form, [
    h("h2", { id: "question" }, title),
    content,
    h("p", { class: "error", role: "alert" }, message),
    h(
      "div",
      { class: "actions" },
      h("button", { type: "button", onclick: closeDialog }, state === "asking" ? "Cancel" : "Close"),
      state !== "declined" &&
        h("button", { class: "danger", disabled: state === "busy" }, state === "busy" ? "Working…" : verb),
    ),
  ]);
}

/** @param {string} done @param {string[]} warnings */
function warn(done, warnings) {
  form.ariaBusy = "false";
  render(form, [
    h("h2", { id: "question" }, done),
    h("p", {}, "It is done, but the service warns that it may be a mistake."),
    warnings.map((warning) => h("p", { class: "banner", role: "alert" }, warning)),
    h("div", { class: "actions" }, h("button", { type: "button", onclick: closeDialog }, "Close")),
  ]);
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const question = open;
  if (!question) return;
  draw(question, "busy");
  try {
    const outcome = await question.act(/** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form))));
    if ("done" in outcome) {
      const { done, warnings = [] } = outcome;
      if (open === question && warnings.length) warn(done, warnings);
      else {
        if (open === question) closeDialog();
        toast([done, ...warnings].join(". "));
      }
    } else if (open === question) draw(question, "declined", outcome.declined);
    else toast(outcome.declined);
  } catch (error) {
    if (open === question) draw(question, "asking", explain(error));
    else toast(explain(error));
  }
  if (open === question) find("dialog .actions button").focus();
  document.dispatchEvent(new Event("changed"));
};

// The second half of a double click on the button that opened the dialog may land on the one that confirms.
form.onclick = (event) => {
  if (event.detail > 1 && event.target instanceof HTMLButtonElement) event.preventDefault();
};
dialog.oncancel = closeDialog;
