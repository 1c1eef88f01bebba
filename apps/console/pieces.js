// What every page is made of. A value in a template becomes a text node, so users' text can never be markup.
import htm from 'htm';
import { h } from 'preact';
import { useState } from 'preact/hooks';
import { hashFor } from './route.js';

export const html = htm.bind(h);

/** Isolated, so that a right-to-left mark in it cannot turn its neighbours around. */
export const text = (value) => value && html`<bdi>${value}</bdi>`;

/** An id, as a link to the search for it. */
export const link = (id) => id && html`<a class="id" href=${hashFor(id)}>${id}</a>`;

export const number = (value) => value?.toLocaleString('en') ?? '?';

export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

export const copies = (count) => counted(count, 'copy', 'copies');

export const sumOf = (items, valueOf) => items.reduce((sum, item) => sum + valueOf(item), 0);

/** Local time, with the date unless that is today. */
export function clock(when) {
  const date = new Date(when);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString('sv') : date.toLocaleString('sv');
}

export const time = (when) => when && html`<time title=${new Date(when).toISOString()}>${clock(when)}</time>`;

const TONES = {
  good: ['shipped', 'parcel-shipped', 'returned', 'available', 'done', 'received', 'restocked', 'restored'],
  busy: ['matching', 'reserved', 'pending-merge', 'packed', 'ordered', 'held', 'sealed', 'creating'],
  warn: ['backordered', 'paused', 'cancelling', 'partially-shipped', 'quarantined', 'command-deferred'],
  bad: ['rejected', 'cancel-failed', 'amend-failed', 'pause-failed', 'command-refused', 'written-off'],
};

export const UNDONE = ['cancelled', 'expired', 'rejected'];
export const ENDED = [...UNDONE, 'shipped', 'partially-shipped'];

export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? 'plain';

export const badge = (label, tone = toneOf(label)) => html`<span class="badge ${tone}">${label}</span>`;

export const notes = (...items) => items.filter(Boolean).map((note) => html`<span class="note">${note}</span>`);

/** The first few items, and a button for the rest. `draw` is given those that are shown. */
export function Some({ items, first, draw }) {
  const [isOpen, setOpen] = useState(false);
  const more = isOpen ? 0 : items.length - first;
  return [
    draw(isOpen ? items : items.slice(0, first)),
    more > 0 &&
      html`<button type="button" class="more" onClick=${() => setOpen(true)}>Show ${number(more)} more</button>`,
  ];
}

export const links = (ids) =>
  ids.length > 0 &&
  html`<span class="words"><${Some} items=${ids} first=${12} draw=${(some) => some.map(link)} /></span>`;

/** Pairs of a name and a value. Those without a value are left out. */
export const facts = (pairs) =>
  html`<dl>${pairs.map(([name, value]) => value && html`<dt>${name}</dt><dd>${value}</dd>`)}</dl>`;

/** A narrow screen shows each row as a block, and each cell with its `data-label`. */
export function table(headings, items, cellsOf, { first = 50, keyOf } = {}) {
  const row = (item) => html`
    <tr key=${keyOf?.(item)}>${cellsOf(item).map((cell, at) => html`<td data-label=${headings[at]}>${cell}</td>`)}</tr>`;
  const draw = (some) => html`
    <table>
      <thead><tr>${headings.map((heading) => html`<th>${heading}</th>`)}</tr></thead>
      <tbody>${some.map(row)}</tbody>
    </table>`;
  return items.length > 0 && html`<${Some} items=${items} first=${first} draw=${draw} />`;
}

export const Card = ({ title, aside, children, ...attributes }) => html`
  <section class="card" tabindex="-1" ...${attributes}>
    <div class="heading"><h2>${title}</h2>${aside}</div>
    ${children}
  </section>`;

export const named = (kind, id) => html`<small>${kind}</small> <bdi class="id">${id}</bdi>`;

export const field = (label, name, value, attributes) =>
  html`<label>${label}<input name=${name} defaultValue=${value ?? ''} autocomplete="off" ...${attributes} /></label>`;

/** A time as a `datetime-local` field holds it. */
export const localInput = (when) => (when ? new Date(when).toLocaleString('sv').replace(' ', 'T').slice(0, 16) : '');

export const onSubmit = (handle) => (event) => {
  event.preventDefault();
  handle(new FormData(event.currentTarget));
};
