// Gives the example cart a new id for each order, because a committed or cancelled cart's id cannot be used again.

import { fill, onAnswer } from "./fields.js";

/** @import {Plugin} from "./types.js" */

const EXAMPLE_ID = "order-1042";

const newId = () => `order-${crypto.getRandomValues(new Uint32Array(1))[0]}`;

/** Replaces the document's id, which an earlier visit or a real shop may have used. @type {Plugin} */
export const ownCart = () => {
  /** @param {(text: string) => void} update */
  const updateSpec = (update) => (/** @type {string} */ text) => update(text.replaceAll(EXAMPLE_ID, newId()));
  return { statePlugins: { spec: { wrapActions: { updateSpec } } } };
};

/** Starts the next cart when the latest ends. The other operations keep its id, as for a refund. @type {Plugin} */
export const nextCart = (system) => {
  /** @type {string | undefined} */
  let openCart;
  return onAnswer((path, method, { body }) => {
    if (!path.startsWith("/reservations/") || !body?.id) return;
    if (method === "put") {
      openCart = body.id;
    } else if (body.id === openCart && ["committed", "cancelled"].includes(body.state)) {
      openCart = undefined;
      fill(system, "put_cart", { id: newId() });
    }
  });
};
