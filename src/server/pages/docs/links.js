// Follows the document's links, which Swagger UI only lists: an id from one answer goes into the operation that needs it.

/** @import {Link, Plugin, System} from "./types.js" */
/** @typedef {{status?: number, body?: Record<string, string>}} Answer */

const FROM_BODY = "$response.body#/";

/** @param {System} system @param {Link} link @param {Answer} answer */
function follow({ specSelectors, specActions }, link, answer) {
  for (const [path, operations] of Object.entries(specSelectors.specJson().toJS().paths)) {
    for (const [method, { operationId }] of Object.entries(operations)) {
      if (operationId !== link.operationId) continue;
      for (const [name, source] of Object.entries(link.parameters)) {
        const value = answer.body?.[source.replace(FROM_BODY, "")] ?? "";
        specActions.changeParam([path, method], name, "path", value);
      }
    }
  }
}

/** @type {Plugin} */
export const followLinks = (system) => ({
  statePlugins: {
    spec: {
      wrapActions: {
        /** @param {(path: string, method: string, answer: Answer) => unknown} show */
        setResponse:
          (show) => (/** @type {string} */ path, /** @type {string} */ method, /** @type {Answer} */ answer) => {
            const { responses } = system.specSelectors.specJson().toJS().paths[path][method];
            for (const link of Object.values(responses[`${answer.status}`]?.links ?? {})) follow(system, link, answer);
            return show(path, method, answer);
          },
      },
    },
  },
});
