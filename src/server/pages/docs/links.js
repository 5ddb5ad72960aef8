// Follows the document's links, which Swagger UI only lists: an id or token goes from an answer to where it is needed.

import { fill, onAnswer } from "./fields.js";

/** @import {Plugin} from "./types.js" */

const FROM_BODY = "$response.body#/";

/** @type {Plugin} */
export const followLinks = (system) =>
  onAnswer((path, method, { status, body = {} }) => {
    const { responses } = system.specSelectors.specJson().toJS().paths[path][method];
    for (const { operationId, parameters } of Object.values(responses[`${status}`]?.links ?? {})) {
      const values = Object.entries(parameters).map(([name, source]) => [name, body[source.replace(FROM_BODY, "")]]);
      fill(system, operationId, Object.fromEntries(values));
    }
  });
