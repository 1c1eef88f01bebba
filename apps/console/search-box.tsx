import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { onSubmit, typed } from './pieces.js';
import { hashFor } from './route.js';

export function SearchBox({ query }: { query: string }) {
  const box = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => void (box.current && (box.current.value = query)), [query]);
  useEffect(() => {
    function onKey(event: KeyboardEvent) {
      if (event.key !== '/' || (event.target as Element).closest('input, dialog')) return;
      event.preventDefault();
      box.current?.select();
    }
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
  return (
    <form id="search" role="search" onSubmit={onSubmit((form) => (location.hash = hashFor(typed(form, 'q'))))}>
      <input
        ref={box}
        name="q"
        type="search"
        aria-label="Search"
        autocomplete="off"
        spellcheck={false}
        placeholder="Request, name, phone, tracking number, order id, SN or ISBN"
      />
    </form>
  );
}
