const { SwaggerUIBundle } = /** @type {{SwaggerUIBundle: (settings: object) => void}} */ (
  /** @type {unknown} */ (window)
);

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#swagger-ui",
  deepLinking: true,
  tryItOutEnabled: true,
  displayRequestDuration: true,
  // By default the page sends the document's address to an outside validator.
  validatorUrl: "none",
});
