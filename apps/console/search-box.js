import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { html, onSubmit } from './pieces.js';
import { hashFor } from './route.js';

export function SearchBox({ query }) {
  const box = useRef(null);
  useLayoutEffect(() => void (box.current.value = query), [query]);
  useEffect(() => {
    function onKey(event) {
      if (event.key !== '/' || event.target.closest('input, dialog')) return;
      event.preventDefault();
      box.current.select();
    }
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
  return html`
    <form id="search" role="search" onSubmit=${onSubmit((form) => (location.hash = hashFor(form.get('q').trim())))}>
      <input
        ref=${box} name="q" type="search" aria-label="Search" autocomplete="off" spellcheck=${false}
        placeholder="Request, tracking number, order id, SN, ISBN or package" />
    </form>`;
}
