// Keeps monitoring from loading the servers that it watches.

/** A read is reused for so many times as long as it took, so that a costly one runs 5% of the time. */
const REST_FACTOR = 20;
const LONGEST_REUSE_MS = 5 * 60_000;

/** Callers share a read that is under way, and then its result for a while. A failure is not kept. */
export function cached<Value>(leastMs: number, read: () => Promise<Value>, now = Date.now): () => Promise<Value> {
  let result: Promise<Value> | null = null;
  let staleAt = Infinity;
  let lastTookMs = 0;
  return () => {
    if (result && now() < staleAt) return result;
    const startedAt = now();
    staleAt = Infinity;
    result = read();
    result.then(
      () => {
        const tookMs = now() - startedAt;
        // One slow read is a hiccup. Two in a row are the size of the data.
        const restMs = Math.min(REST_FACTOR * tookMs, REST_FACTOR * lastTookMs, LONGEST_REUSE_MS);
        staleAt = now() + Math.max(leastMs, restMs);
        lastTookMs = tookMs;
      },
      () => (result = null),
    );
    return result;
  };
}

/** Callers share a read that is under way, so that questions do not pile up on a server that hangs. */
export function shared<Value>(read: () => Promise<Value>): () => Promise<Value> {
  let result: Promise<Value> | null = null;
  return () => (result ??= read().finally(() => (result = null)));
}
