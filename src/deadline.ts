/**
 * Runs work with a signal that is aborted after so long, or with `outer`. It rejects at that moment with the signal's
 * reason, even when the work hangs on a server and cannot heed the signal.
 */
export async function within<Result>(
  milliseconds: number,
  work: (signal: AbortSignal) => Promise<Result>,
  outer?: AbortSignal,
): Promise<Result> {
  outer?.throwIfAborted();
  const controller = new AbortController();
  const { signal } = controller;
  const passOn = () => controller.abort(outer?.reason);
  const timer = setTimeout(() => controller.abort(new TimedOut(`No answer within ${milliseconds} ms.`)), milliseconds);
  outer?.addEventListener('abort', passOn);
  try {
    return await new Promise((resolve, reject) => {
      signal.addEventListener('abort', () => reject(signal.reason as Error));
      work(signal).then(resolve, reject);
    });
  } finally {
    clearTimeout(timer);
    outer?.removeEventListener('abort', passOn);
  }
}

export class TimedOut extends Error {}
