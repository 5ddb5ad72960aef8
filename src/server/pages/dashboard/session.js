// Signing in and out, and what the key may do.

import { read, setKey } from "./api.js";
import { find, render } from "./dom.js";

/** @import {Identity} from "./types.js" */

const keyField = /** @type {HTMLInputElement} */ (find("#key"));

/** @type {Identity | undefined} */
let identity;

export const isAdmin = () => identity?.role === "admin";
export const usesKey = () => Boolean(identity?.name);
/** The prefixes that confine the key, if any do. */
export const prefixes = () => identity?.prefixes ?? [];

/** @returns {Promise<Identity>} */
export const readIdentity = () => read("whoami");

/** @param {Identity | undefined} current */
export function showIdentity(current) {
  identity = current;
  const button = find("#sign-out");
  button.hidden = !usesKey();
  button.title = usesKey() ? `Signed in as ${identity?.name}, with the role ${identity?.role}` : "";
}

/** @param {string} error */
export function askForKey(error) {
  setKey(null);
  showIdentity(undefined);
  render(find("#sign-in-error"), error);
  keyField.focus();
}

/** @param {() => void} onKey Called when a key has been entered. */
export function onSignIn(onKey) {
  find("#sign-in").onsubmit = (event) => {
    event.preventDefault();
    const key = keyField.value.trim().replace(/^Bearer\s+/i, "");
    keyField.value = "";
    if (!/^[ -~]+$/.test(key)) return askForKey("An API key has only ASCII letters, digits and signs.");
    setKey(key);
    onKey();
  };
}
