// The only place that makes elements. Strings become text nodes, so users' text can never be markup.
/* global document */

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h('td.number.muted', …)`. A child that is null, false or empty is left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...present(children));
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Replaces what an element shows, but leaves alone each child that is the same, and with it focus and selection. */
export function show(parent, ...children) {
  const wanted = present(children);
  if (wanted.length !== parent.childNodes.length) return parent.replaceChildren(...wanted);
  wanted.forEach((child, index) => {
    if (!parent.childNodes[index].isEqualNode(child)) parent.childNodes[index].replaceWith(child);
  });
}

/** Isolated, so that a right-to-left mark in it cannot turn its neighbours around. */
export const text = (value) => value && h('bdi', value);

export const hashFor = (query) => `#${new URLSearchParams({ q: query })}`;

/** An id, as a link to the search for it. */
export const link = (id) => id && Object.assign(h('a.id', id), { href: hashFor(id) });

const LINKS_SHOWN = 12;

export function links(ids) {
  const more = ids.length - LINKS_SHOWN;
  return h('span.links', ids.slice(0, LINKS_SHOWN).map(link), more > 0 && h('span.muted', `and ${number(more)} more`));
}

const TONES = {
  good: ['shipped', 'available', 'done', 'received', 'restocked', 'restored'],
  busy: ['matching', 'reserved', 'pending-merge', 'packed', 'ordered', 'held', 'sealed', 'creating'],
  warn: ['backordered', 'cancelling', 'partially-shipped', 'quarantined', 'pending', 'overtaken', 'command-deferred'],
  bad: ['rejected', 'refused', 'cancel-failed', 'command-refused', 'written-off'],
};

export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? 'plain';

export const badge = (state) => h(`span.badge.${toneOf(state)}`, state);

export const number = (value) => value?.toLocaleString('en') ?? '?';

export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

/** Local time, with the date unless that is today. */
export function time(when) {
  const date = new Date(when);
  const isToday = date.toDateString() === new Date().toDateString();
  const label = isToday ? date.toLocaleTimeString('sv') : date.toLocaleString('sv');
  return Object.assign(h('time', label), { title: date.toISOString() });
}

/** Names and values. A pair without a value is left out. */
export function facts(pairs) {
  return h(
    'dl',
    pairs.map(([name, value]) => present([value]).length > 0 && [h('dt', name), h('dd', value)]),
  );
}

export function table(headings, rows) {
  const row = (cell, values) =>
    h(
      'tr',
      values.map((value) => h(cell, value)),
    );
  return h(
    'table',
    h('thead', row('th', headings)),
    h(
      'tbody',
      rows.map((values) => row('td', values)),
    ),
  );
}

const TOAST_MS = 6_000;
let toastTimer;

export function toast(message, tone) {
  show(byId('toast'), h(`p.${tone}`, text(message)));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show(byId('toast')), TOAST_MS);
}
