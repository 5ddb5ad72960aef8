// The form above a list of events or movements. What is entered goes into the address, and the service filters.

import { here, linkWith } from "../address.js";
import { isRefusal } from "../api.js";
import { h } from "../dom.js";

/** @import {Listing} from "../types.js" */
/**
 * `name` is that of the API's field, and of the part of the address. `choices` has labels by value.
 * @typedef {{name: string, label: string, hint?: string, choices?: Map<string, string>, isTime?: true}} Filter
 */

/** @type {Filter[]} */
export const TIME_FILTERS = [
  { name: "since", label: "Since", hint: "2h, or 2026-05-31 09:00", isTime: true },
  { name: "until", label: "Until", hint: "30m, or 2026-06-01", isTime: true },
];

/** @param {string[]} types @param {[string, string][]} [groups] Labels of several types, by their list. @returns {Filter} */
export const typeFilter = (types, groups = []) => ({
  name: "type",
  label: "Type",
  choices: new Map([
    ["", "any"],
    ...groups,
    ...types.map((type) => /** @type {const} */ ([type, type.replace("_", " ")])),
  ]),
});

/** The API's fields for the filters in an address. @param {Filter[]} filters @param {Record<string, string>} query */
export const fieldsOf = (filters, query) =>
  Object.fromEntries(filters.map(({ name, choices }) => [name, choices ? query[name]?.split(",") : query[name]]));

/** @param {Filter[]} filters @param {Record<string, string>} query */
export const isFiltered = (filters, query) => filters.some(({ name }) => query[name]);

/**
 * A filter that the service refuses leaves the form on the page, so that it can be put right.
 * @template T @param {Promise<Listing<T>>} answer @returns {Promise<Listing<T>>}
 */
export const orRefusal = (answer) =>
  answer.catch((error) => (isRefusal(error, 400, 403) ? { items: [], refusal: error.message } : Promise.reject(error)));

/** A time without a zone is the reader's. The address gets an instant, which means the same to all. @param {string} text */
function withZone(text) {
  const [, day, time = "00:00"] = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?$/.exec(text) ?? [];
  const instant = new Date(`${day}T${time}`);
  return day && !Number.isNaN(instant.getTime()) ? instant.toISOString().replace(".000", "") : text;
}

/** @param {Filter} filter @param {string} value */
function control({ name, label, hint, choices }, value) {
  if (!choices) {
    const typing = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
    return h("input", { name, value, placeholder: hint, ...typing });
  }
  // An address may have a value that the list lacks.
  const options = [...new Map([...choices, [value, choices.get(value) ?? value]])].map(([choice, text]) =>
    h("option", { key: choice, value: choice, selected: choice === value }, text),
  );
  return h("select", { name, "aria-label": label }, options);
}

/**
 * @param {Filter[]} filters @param {Listing<unknown>} page What they found.
 * @param {string} part The part of the address that says where the page starts. New filters start at the first.
 */
export function filterForm(filters, { refusal }, part) {
  const { query } = here();
  /** @param {(filter: Filter) => string} valueFor */
  const linkFor = (valueFor) =>
    linkWith({ ...Object.fromEntries(filters.map((filter) => [filter.name, valueFor(filter)])), [part]: undefined });
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    const entered = new FormData(/** @type {HTMLFormElement} */ (event.target));
    location.hash = linkFor(({ name, isTime }) => {
      const text = `${entered.get(name)}`.trim();
      return isTime ? withZone(text) : text;
    });
  }
  return h(
    "form",
    { class: "filters", "aria-label": "Filters", onsubmit },
    filters.map((filter) =>
      h("label", { class: "field", key: filter.name }, filter.label, control(filter, query[filter.name] ?? "")),
    ),
    h("button", {}, "Filter"),
    isFiltered(filters, query) && h("a", { class: "button", href: linkFor(() => "") }, "Clear"),
    refusal && h("p", { class: "error", role: "alert" }, refusal),
  );
}
