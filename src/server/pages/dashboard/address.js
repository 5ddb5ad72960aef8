// All that decides what is shown is in the address, after `#`: `#/locks/deploy?span=1h`.

import { pathOf, withQuery } from "./api.js";

/** @import {Query} from "./api.js" */
/** @typedef {{section: string, name: string, query: Record<string, string>}} Address */

/** @returns {Address} */
export function here() {
  const [, section, name, query] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { section, name: decode(name), query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Someone who types an address may leave a `%` as it is. @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** @param {string} section @param {string} [name] @param {Query} [query] */
export const linkTo = (section, name, query = {}) => withQuery(`#/${name ? pathOf(section, name) : section}`, query);

/** The present address, with some of its query changed. @param {Query} changes */
export function linkWith(changes) {
  const { section, name, query } = here();
  return linkTo(section, name, { ...query, ...changes });
}
