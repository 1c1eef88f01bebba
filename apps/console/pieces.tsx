// What every page is made of. A value in JSX becomes a text node, so users' text can never be markup.
import type { ComponentChildren, ComponentProps } from 'preact';
import { useState } from 'preact/hooks';
import { hashFor } from './route.js';
import { clock, number } from './words.js';

export type Tone = 'good' | 'busy' | 'warn' | 'bad' | 'plain';
type Maybe = string | null | undefined;

/** Isolated, so that a right-to-left mark in it cannot turn its neighbours around. */
export const text = (value: Maybe) => value && <bdi>{value}</bdi>;

/** An id, as a link to the search for it. */
export const link = (id: Maybe) =>
  id && (
    <a class="id" href={hashFor(id)}>
      {id}
    </a>
  );

export const time = (when: Maybe) => when && <time title={when}>{clock(when)}</time>;

export const muted = (words: string) => <span class="muted">{words}</span>;

const TONES: [Tone, string[]][] = [
  ['good', ['shipped', 'parcel-shipped', 'returned', 'available', 'done', 'received', 'restocked', 'restored']],
  ['busy', ['matching', 'reserved', 'pending-merge', 'packed', 'ordered', 'held', 'sealed', 'creating']],
  ['warn', ['backordered', 'paused', 'cancelling', 'partially-shipped', 'quarantined', 'command-deferred']],
  ['bad', ['rejected', 'cancel-failed', 'amend-failed', 'pause-failed', 'command-refused', 'written-off']],
];

export const UNDONE = ['cancelled', 'expired', 'rejected'];

export const toneOf = (state: string) => TONES.find(([, states]) => states.includes(state))?.[0] ?? 'plain';

export const badge = (label: ComponentChildren, tone = typeof label === 'string' ? toneOf(label) : 'plain') => (
  <span class={`badge ${tone}`}>{label}</span>
);

export const notes = (...items: ComponentChildren[]) =>
  items.filter(Boolean).map((note) => <span class="note">{note}</span>);

/** The first few items, and a button for the rest. `draw` is given those that are shown. */
function Some<Item>({
  items,
  first,
  draw,
}: {
  items: Item[];
  first: number;
  draw: (some: Item[]) => ComponentChildren;
}) {
  const [isOpen, setOpen] = useState(false);
  const more = isOpen ? 0 : items.length - first;
  return (
    <>
      {draw(isOpen ? items : items.slice(0, first))}
      {more > 0 && (
        <button type="button" class="more" onClick={() => setOpen(true)}>
          Show {number(more)} more
        </button>
      )}
    </>
  );
}

export const links = (ids: string[]) =>
  ids.length > 0 && (
    <span class="words">
      <Some items={ids} first={12} draw={(some) => some.map(link)} />
    </span>
  );

export type Fact = [name: ComponentChildren, value: ComponentChildren];

/** Those without a value are left out. */
export const facts = (pairs: Fact[]) => (
  <dl>{pairs.map(([name, value]) => value && [<dt>{name}</dt>, <dd>{value}</dd>])}</dl>
);

interface TableOptions<Item> {
  first?: number;
  keyOf?: (item: Item) => string;
  /** The keys of the rows that have not gone. */
  now?: Map<string, unknown>;
}

/** A narrow screen shows each row as a block, and each cell with its `data-label`. */
export function table<Item>(
  headings: string[],
  items: Item[],
  cellsOf: (item: Item) => ComponentChildren[],
  { first = 50, keyOf, now }: TableOptions<Item> = {},
) {
  const row = (item: Item) => (
    <tr key={keyOf?.(item)} class={keyOf && now?.has(keyOf(item)) === false ? 'gone' : ''}>
      {cellsOf(item).map((cell, at) => (
        <td data-label={headings[at]}>{cell}</td>
      ))}
    </tr>
  );
  const draw = (some: Item[]) => (
    <table>
      <thead>
        <tr>
          {headings.map((heading) => (
            <th>{heading}</th>
          ))}
        </tr>
      </thead>
      <tbody>{some.map(row)}</tbody>
    </table>
  );
  return items.length > 0 && <Some items={items} first={first} draw={draw} />;
}

export interface CardProps {
  id?: string;
  title: ComponentChildren;
  aside?: ComponentChildren;
  children?: ComponentChildren;
}

export const Card = ({ id, title, aside, children }: CardProps) => (
  <section id={id} class="card" tabindex={-1}>
    <div class="heading">
      <h2>{title}</h2>
      {aside}
    </div>
    {children}
  </section>
);

export const named = (kind: string, id: string) => (
  <>
    <small>{kind}</small> <bdi class="id">{id}</bdi>
  </>
);

export const field = (label: string, name: string, value?: Maybe, attributes?: ComponentProps<'input'>) => (
  <label>
    {label}
    <input name={name} defaultValue={value ?? ''} autocomplete="off" {...attributes} />
  </label>
);

export const checkbox = (label: string, name: string, isChecked: boolean, value?: string) => (
  <label class="check">
    <input type="checkbox" name={name} value={value ?? 'on'} defaultChecked={isChecked} />
    {label}
  </label>
);

/** A time as a `datetime-local` field holds it. */
export const localInput = (when: Maybe) =>
  when ? new Date(when).toLocaleString('sv').replace(' ', 'T').slice(0, 16) : '';

/** What a form holds. None has a file. */
export type Form = URLSearchParams;

export const typed = (form: Form, name: string) => form.get(name)?.trim() ?? '';

export const onSubmit = (handle: (form: Form) => unknown) => (event: Event) => {
  event.preventDefault();
  handle(new URLSearchParams([...new FormData(event.currentTarget as HTMLFormElement)] as string[][]));
};
