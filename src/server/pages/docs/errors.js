// Shows each error of an operation as a line and its examples. Swagger UI would give each a screenful.

/** @import {Plugin, ResponseSpec, Stored} from "./types.js" */

/** @type {Plugin} */
export const compactErrors = ({ React: { createElement: h }, getComponent }) => ({
  wrapComponents: {
    /** @param {unknown} Response */
    response: (Response) => (/** @type {{code: string, response: Stored<ResponseSpec>}} */ properties) => {
      if (Number(properties.code) < 400) return h(Response, properties);
      const { description, content } = properties.response.toJS();
      const examples = Object.entries(content?.["application/problem+json"].examples ?? {}).map(([code, { value }]) =>
        h(
          "details",
          { key: code },
          h("summary", null, `Example of ${code}`),
          h("pre", null, JSON.stringify(value, null, 2)),
        ),
      );
      return h(
        "tr",
        { className: "response problem", "data-code": properties.code },
        h("td", { className: "response-col_status" }, properties.code),
        h("td", { colSpan: 2 }, h(getComponent("Markdown", true), { source: description }), examples),
      );
    },
  },
});
