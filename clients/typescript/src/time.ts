/** The monotonic clock, on which every instant here is. */
export const now = () => performance.now();

/** The wait of one request: under the idle limit of common proxies. */
const LONGEST_POLL_MS = 20_000;

export function nextPollMs(deadline: number): number {
  return Math.max(0, Math.min(Math.ceil(deadline - now()), LONGEST_POLL_MS));
}

/** Rejects with the signal's reason if that aborts first. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      stopListening();
      resolve();
    }, ms);
    const stopListening = onAbort(signal, (reason) => {
      clearTimeout(timer);
      reject(reason);
    });
  });
}

/** Also calls the listener if the signal has already aborted. Returns a function that removes it. */
export function onAbort(signal: AbortSignal | undefined, listener: (reason: unknown) => void): () => void {
  const call = () => listener(signal?.reason);
  if (signal?.aborted) call();
  else signal?.addEventListener("abort", call);
  return () => signal?.removeEventListener("abort", call);
}
