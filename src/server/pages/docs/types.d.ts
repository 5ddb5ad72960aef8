// Swagger UI's plugin interface, as far as it is used here.

/** One of the immutable maps in which Swagger UI keeps the document. */
export interface Stored<T> {
  toJS(): T;
}

export interface Link {
  operationId: string;
  parameters: Record<string, string>;
}

export interface ResponseSpec {
  description: string;
  content?: Record<string, { examples?: Record<string, { value: object }> }>;
  links?: Record<string, Link>;
}

export interface Operation {
  operationId: string;
  parameters?: { name: string; example?: unknown }[];
  responses: Record<string, ResponseSpec>;
}

export interface OpenApi {
  paths: Record<string, Record<string, Operation>>;
}

export interface System {
  React: { createElement(type: unknown, properties: object | null, ...children: unknown[]): unknown };
  getComponent(name: string, connected: boolean): unknown;
  specSelectors: { specJson(): Stored<OpenApi> };
  specActions: {
    changeParam(operation: [path: string, method: string], name: string, place: string, value: string): void;
    changeParamByIdentity(operation: [path: string, method: string], parameter: unknown, value: string): void;
  };
}

export type Plugin = (system: System) => object;

declare global {
  function SwaggerUIBundle(settings: object): void;
}
