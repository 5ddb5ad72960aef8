// What every view is built from: headings, panels, tables and small pieces of text.

import { linkTo, linkWith } from "../address.js";
import { pathOf } from "../api.js";
import { toast } from "../dialog.js";
import { h } from "../dom.js";
import { prefixes, usesKey } from "../session.js";
import { clockTime, ownerOf } from "../words.js";

/** @import {Content} from "../dom.js" */
/** @typedef {"good" | "shared" | "warning" | "bad" | "plain"} Tone */

/** @param {Content} title @param {Content} about @param {Content} [actions] */
export const heading = (title, about, actions) =>
  h("div", { class: "heading" }, h("div", {}, h("h1", {}, title), h("p", {}, about)), actions);

/** @param {string} title @param {Content} aside @param {Content[]} content */
export const panel = (title, aside, ...content) =>
  h(
    "section",
    { class: "panel", key: title, "aria-label": title },
    h("header", {}, h("h2", {}, title), aside && h("div", { class: "aside" }, aside)),
    content,
  );

/** A wide column and a narrow one, which a phone shows one after the other. @param {Content} wide @param {Content} narrow */
export const columns = (wide, narrow) =>
  h("div", { class: "columns" }, h("div", { class: "stack" }, wide), h("div", { class: "stack" }, narrow));

/** @param {{label: string, value: string, note?: string, href?: string}[]} all */
export const figures = (all) =>
  h(
    "dl",
    { class: "panel figures" },
    all.map(({ label, value, note, href }) =>
      h("div", {}, h("dt", {}, href ? link(href, label) : label), h("dd", {}, h("b", {}, value), " ", facts(note))),
    ),
  );

/**
 * @template T
 * @param {string} kind Its class, by which a phone lays it out.
 * @param {T[]} items @param {(item: T) => string} keyOf @param {Record<string, (item: T) => Content>} cells By title.
 */
export function table(kind, items, keyOf, cells) {
  const titles = Object.keys(cells).map((title) => h("th", {}, title));
  const row = (/** @type {T} */ item) =>
    Object.entries(cells).map(([title, cell]) => h("td", { "data-title": title }, cell(item)));
  const rows = items.map((item) => h("tr", { key: keyOf(item) }, row(item)));
  return items.length > 0 && h("table", { class: kind }, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, rows));
}

/**
 * Links that set one part of the address. They lead to the first page of the view's list.
 * @param {string} part @param {string[]} choices @param {string} chosen
 */
export const segments = (part, choices, chosen) =>
  h(
    "div",
    { class: "segments" },
    choices.map((choice) =>
      h("a", { href: linkWith({ [part]: choice, after: undefined }), "aria-current": choice === chosen }, choice),
    ),
  );

/** @param {Content} title @param {Content} text @param {Content} [more] */
export const empty = (title, text, more) => h("div", { class: "empty" }, h("h3", {}, title), h("p", {}, text), more);

/** A whole view that has only a message. @param {string} title @param {Content} text */
export const notice = (title, text) => h("div", { class: "panel" }, empty(title, text));

/** @param {Content[]} text */
export const quiet = (...text) => h("p", { class: "quiet" }, text);

/** A link at the end of a panel, if there is a text for it. @param {string} href @param {string | false | undefined} text */
export const footer = (href, text) => text && h("footer", {}, link(href, text));

/** @param {Content[]} text */
export const footnote = (...text) => h("p", { class: "footnote" }, text);

/**
 * A curl command that works as it stands, with this service's address and within the key's prefixes.
 * @param {"POST" | "PUT"} method @param {string} kind @param {string} name @param {string} fields
 */
export function command(method, kind, name, fields) {
  const { href } = new URL(pathOf(kind, (prefixes()[0] ?? "") + name), location.href);
  const url = /^[\w:/.%-]+$/.test(href) ? href : `'${href.replaceAll("'", "%27")}'`;
  const header = usesKey() ? ' -H "Authorization: Bearer $LOCKSTOCK_API_KEY"' : "";
  const text = `curl ${method === "PUT" ? "-X PUT " : ""}${url} ${fields}${header}`;
  const onclick = () => navigator.clipboard.writeText(text).then(() => toast("Copied"));
  // Browsers offer the clipboard only on HTTPS and localhost.
  const copy = navigator.clipboard && h("button", { type: "button", onclick }, "Copy");
  return h("div", { class: "command" }, h("code", {}, text), copy);
}

/** @param {string} href @param {Content} text */
export const link = (href, text) => h("a", { href }, text);

/** A name is never cut short, since two may differ only at the end. @param {string} text */
export const name = (text) => h("bdi", { class: "name" }, text);

/** @param {"locks" | "stock"} section @param {string} text */
export const nameLink = (section, text) => link(linkTo(section, text), name(text));

/** @param {{owner: string | null}} subject */
export const owner = (subject) => h("bdi", { class: subject.owner ? "owner" : "owner nobody" }, ownerOf(subject));

/** @param {Tone} tone @param {string} text */
export const badge = (tone, text) => h("span", { class: "badge", "data-tone": tone }, text);

/** A word after a dot of its colour. @param {Tone} tone @param {string} text */
export const marked = (tone, text) => h("span", { class: "marked", "data-tone": tone }, text);

/** Small print. Each fact is set apart, so that right-to-left text cannot reorder its neighbours. @param {Content[]} all */
export const facts = (...all) =>
  h(
    "span",
    { class: "facts" },
    all.filter(Boolean).map((fact, index) => [index > 0 && " · ", h("bdi", {}, fact)]),
  );

/** @param {string} instant */
export const time = (instant) => h("time", { datetime: instant, title: instant }, clockTime(Date.parse(instant)));

/** @param {Record<string, Content>} values By label. */
export const summary = (values) =>
  h(
    "dl",
    { class: "summary" },
    Object.entries(values).map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
  );
