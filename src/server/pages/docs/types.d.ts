// Swagger UI's plugin interface, as far as it is used here.

/** One of the immutable maps in which Swagger UI keeps the document. */
export interface Stored<T> {
  toJS(): T;
}

/** The same, for reading one member. */
export interface Members<T> {
  get<Name extends keyof T>(name: Name): T[Name];
}

type StoredParameter = Members<{ name: string; in: string }>;
type StoredOperation = Members<{ operationId: string; parameters: Iterable<StoredParameter> }>;
type StoredPaths = Iterable<[path: string, Iterable<[method: string, StoredOperation]>]>;

/** What came of a request. It has `err` if the request failed. */
export interface Answer {
  status?: number;
  body?: Record<string, string>;
  err?: unknown;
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
  responses: Record<string, ResponseSpec>;
}

export interface OpenApi {
  paths: Record<string, Record<string, Operation>>;
}

export interface System {
  React: { createElement(type: unknown, properties: object | null, ...children: unknown[]): unknown };
  getComponent(name: string, connected: boolean): unknown;
  specSelectors: {
    specJson(): Stored<OpenApi>;
    specJsonWithResolvedSubtrees(): Members<{ paths: StoredPaths }>;
  };
  specActions: {
    changeParam(operation: [path: string, method: string], name: string, place: string, value: string): void;
    changeParamByIdentity(operation: [path: string, method: string], parameter: StoredParameter, value: string): void;
  };
}

export type Plugin = (system: System) => object;

declare global {
  function SwaggerUIBundle(settings: object): void;
}
