// Makes Cancel and Clear end a request, and shows the start of a stream, which Swagger UI would wait to see the end of.

/** @import {Answer, Plugin} from "./types.js" */

const LISTEN_SECONDS = 5;

/** The latest request of each operation. @type {Map<string, AbortController>} */
const running = new Map();

const CANCELLED = new Error("The request was cancelled.");
/** Ends a request whose outcome is not to be shown. */
const DISCARDED = new Error("The request was discarded.");

/** @param {string} path @param {string} method @param {Error} reason */
const end = (path, method, reason) => running.get(`${method} ${path}`)?.abort(reason);

/** Like `fetch`, but a stream is closed after a few seconds. @param {string} url @param {RequestInit} request */
async function fetchBriefly(url, request) {
  const response = await fetch(url, request);
  if (!response.body || !response.headers.get("Content-Type")?.startsWith("text/event-stream")) return response;

  let text = "";
  const signal = AbortSignal.timeout(LISTEN_SECONDS * 1000);
  const collect = new WritableStream({
    write(chunk) {
      text += chunk;
    },
  });
  try {
    await response.body.pipeThrough(new TextDecoderStream()).pipeTo(collect, { signal });
  } catch (error) {
    if (!signal.aborted) throw error;
    text += `: This page stopped listening after ${LISTEN_SECONDS} s. The curl line above goes on.\n`;
  }
  return new Response(text, response);
}

/** @type {Plugin} */
export const endableRequests = ({ React }) => ({
  statePlugins: {
    spec: {
      wrapActions: {
        /** @param {(request: object) => unknown} execute */
        executeRequest: (execute) => (/** @type {{pathName: string, method: string}} */ request) => {
          // A request that is replaced by the next could still take a lock, with nothing on the page to show it.
          end(request.pathName, request.method, DISCARDED);
          const controller = new AbortController();
          running.set(`${request.method} ${request.pathName}`, controller);
          return execute({ ...request, signal: controller.signal, userFetch: fetchBriefly });
        },
        /** @param {(path: string, method: string) => unknown} clear */
        clearResponse: (clear) => (/** @type {string} */ path, /** @type {string} */ method) => {
          end(path, method, DISCARDED);
          return clear(path, method);
        },
        /** @param {(path: string, method: string, answer: Answer) => unknown} show */
        setResponse:
          (show) => (/** @type {string} */ path, /** @type {string} */ method, /** @type {Answer} */ answer) => {
            if (answer.err !== DISCARDED) show(path, method, answer);
          },
        /** @param {(path: string, method: string, request: object) => unknown} show */
        setMutatedRequest:
          (show) =>
          (
            /** @type {string} */ path,
            /** @type {string} */ method,
            /** @type {{headers: {accept?: string}}} */ request,
          ) => {
            const isStream = request.headers.accept === "text/event-stream";
            return show(path, method, isStream ? { ...request, curlOptions: ["-N"] } : request);
          },
      },
    },
  },
  wrapComponents: {
    /** @param {unknown} Parameters */
    parameters: (Parameters) => (/** @type {{pathMethod: [string, string], onCancelClick: () => void}} */ properties) =>
      React.createElement(Parameters, {
        ...properties,
        onCancelClick() {
          end(...properties.pathMethod, CANCELLED);
          properties.onCancelClick();
        },
      }),
  },
});
