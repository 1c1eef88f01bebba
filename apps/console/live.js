// Keeps what a page shows up to date, and knows when it is not.
import { useEffect, useRef, useState } from 'preact/hooks';
import { get } from './api.js';
import { Card, html } from './pieces.js';

const SLOW_MS = 5_000;
const REMEMBERED = 20;

/** The last answers by path, so that Back can draw its page at once. */
const answers = new Map();

export const forgetAnswers = () => answers.clear();

function remember(path, answer) {
  answers.delete(path);
  answers.set(path, answer);
  if (answers.size > REMEMBERED) answers.delete(answers.keys().next().value);
}

/**
 * Reads a path again and again, and at once when `turn` changes. Gives `{ data, at, turn, error, isLoading }`, and never
 * the data of another path. With an error, `data` is the last that came.
 */
export function useLive(path, everyMs, turn) {
  const [last, setLast] = useState({});
  useEffect(() => {
    let isWanted = Boolean(path);
    const report = (error) => isWanted && setLast({ path, error });
    async function read() {
      const slow = setTimeout(() => report(new Error('The service is slow to answer.')), SLOW_MS);
      try {
        const data = await get(path);
        if (isWanted) remember(path, { data, at: Date.now(), turn });
        report(null);
      } catch (error) {
        if (error.status < 500) answers.delete(path);
        report(error);
      }
      clearTimeout(slow);
    }
    (async () => {
      while (isWanted) {
        if (!document.hidden) await read();
        await new Promise((resolve) => setTimeout(resolve, everyMs));
      }
    })();
    return () => (isWanted = false);
  }, [path, everyMs, turn]);
  const isLoading = Boolean(path) && last.path !== path;
  return { ...answers.get(path), error: last.path === path ? last.error : null, isLoading };
}

/** A finger leaves `:hover` behind where it last was. */
let isMouse = false;
addEventListener('pointerover', ({ pointerType }) => (isMouse = pointerType === 'mouse'));

const isAimedAt = (element) => element?.matches(isMouse ? ':hover, :has(:focus-visible)' : ':has(:focus-visible)');

/** A card whose rows stand still under the mouse or the keyboard's focus, until the user's own action starts a new turn. */
export function SteadyCard({ title, value, turn, draw, ...attributes }) {
  const rows = useRef(null);
  const shown = useRef(null);
  if (!shown.current || shown.current.turn !== turn || !isAimedAt(rows.current)) shown.current = { value, turn };
  const isHeld = JSON.stringify(shown.current.value) !== JSON.stringify(value);
  const heading = html`${title}<small class=${isHeld ? 'held' : 'held unseen'}>held while you point</small>`;
  return html`<${Card} title=${heading} ...${attributes}><div ref=${rows}>${draw(shown.current.value)}</div><//>`;
}
