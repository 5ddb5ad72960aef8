// Starts Swagger UI, with what it lacks for a service whose requests wait and stream.

import { nextCart, ownCart } from "./carts.js";
import { compactErrors } from "./errors.js";
import { followLinks } from "./links.js";
import { endableRequests } from "./requests.js";

/** @import {Plugin} from "./types.js" */

/** Puts this service's address into the document's curl lines. @type {Plugin} */
const ownAddress = () => {
  const address = new URL(".", location.href).href.slice(0, -1);
  /** @param {(text: string) => void} update */
  const updateSpec = (update) => (/** @type {string} */ text) => update(text.replaceAll("$LOCKSTOCK_URL", address));
  return { statePlugins: { spec: { wrapActions: { updateSpec } } } };
};

/** @param {{getIn: (path: string[]) => number}} entry */
const placeOf = (entry) => entry.getIn(["operation", "x-order"]);

document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#swagger-ui",
  deepLinking: true,
  tryItOutEnabled: true,
  displayRequestDuration: true,
  defaultModelsExpandDepth: 0,
  /** @type {(a: Parameters<typeof placeOf>[0], b: typeof a) => number} */
  operationsSorter: (a, b) => placeOf(a) - placeOf(b),
  plugins: [ownAddress, endableRequests, followLinks, ownCart, nextCart, compactErrors],
  // By default the page sends the document's address to an outside validator.
  validatorUrl: "none",
});
