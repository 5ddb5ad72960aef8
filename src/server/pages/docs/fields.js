// Sees the answers that the page shows, and fills in the fields of its operations.

/** @import {Answer, System} from "./types.js" */

/**
 * Makes a plugin that calls `listen` with each answer.
 * @param {(path: string, method: string, answer: Answer) => void} listen
 */
export function onAnswer(listen) {
  /** @type {(show: typeof listen) => typeof listen} */
  const setResponse = (show) => (path, method, answer) => {
    listen(path, method, answer);
    return show(path, method, answer);
  };
  return { statePlugins: { spec: { wrapActions: { setResponse } } } };
}

/**
 * Sets parameters of an operation, as if they had been typed.
 * @param {System} system @param {string} operationId @param {Record<string, string>} values
 */
export function fill({ specSelectors, specActions }, operationId, values) {
  for (const [path, operations] of specSelectors.specJsonWithResolvedSubtrees().get("paths")) {
    for (const [method, operation] of operations) {
      if (operation.get("operationId") !== operationId) continue;
      for (const parameter of operation.get("parameters")) {
        const name = parameter.get("name");
        if (!(name in values)) continue;
        // Swagger UI looks a value up by the parameter's name only until the operation has been opened.
        specActions.changeParam([path, method], name, parameter.get("in"), values[name]);
        specActions.changeParamByIdentity([path, method], parameter, values[name]);
      }
    }
  }
}
