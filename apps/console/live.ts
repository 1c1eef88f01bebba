// Keeps what a page shows up to date, and knows when it is not.
import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import { Failure, get } from './api.js';

const SLOW_MS = 5_000;
const REMEMBERED = 20;

interface Answer<Data> {
  data: Data;
  at: number;
  /** It changes when the user has acted, and is null for an answer from memory. */
  turn: number | null;
}

/** With an error, `data` is the last that came. */
export interface Reading<Data> extends Partial<Answer<Data>> {
  error?: Failure;
  isLoading: boolean;
}

/** The last answers by history entry and path, so that Back can draw its page at once. */
const answers = new Map<string, Answer<unknown>>();

const keyOf = (path: string | null) => `${String(history.state)} ${path}`;

export const forgetAnswers = () => answers.clear();

function remember(key: string, answer: Answer<unknown>): void {
  answers.delete(key);
  answers.set(key, answer);
  for (const oldest of [...answers.keys()].slice(0, -REMEMBERED)) answers.delete(oldest);
}

/** Reads a path again and again, and at once when `turn` changes. `forLater` takes out what Back must not show. */
export function useLive<Data>(
  path: string | null,
  everyMs: number,
  turn: number,
  forLater = (data: Data) => data,
): Reading<Data> {
  const [last, setLast] = useState<{ path?: string; answer?: Answer<Data>; error?: Failure }>({});
  useLayoutEffect(() => setLast({}), [path]);
  useEffect(() => {
    let isWanted = true;
    async function read(path: string) {
      const fail = (error: Failure) =>
        isWanted && setLast(({ answer }) => ({ path, error, answer: error.status < 500 ? undefined : answer }));
      const slow = setTimeout(() => fail(new Failure('The service is slow to answer.')), SLOW_MS);
      try {
        const answer = { data: await get<Data>(path), at: Date.now(), turn };
        if (!isWanted) return;
        remember(keyOf(path), { ...answer, data: forLater(answer.data), turn: null });
        setLast({ path, answer });
      } catch (error) {
        if ((error as Failure).status < 500) answers.delete(keyOf(path));
        fail(error as Failure);
      } finally {
        clearTimeout(slow);
      }
    }
    void (async () => {
      while (path && isWanted) {
        if (!document.hidden) await read(path);
        await new Promise((resolve) => setTimeout(resolve, everyMs));
      }
    })();
    return () => void (isWanted = false);
  }, [path, everyMs, turn]);
  const own = last.path === path ? last : null;
  const answer = own?.answer ?? (answers.get(keyOf(path)) as Answer<Data> | undefined);
  return { ...answer, error: own?.error, isLoading: path !== null && !own };
}
