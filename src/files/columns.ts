import { excerpt } from '../input/bad-input.js';
import { BadFile, flag } from './bad-file.js';
import { type Field, fieldNamed, FIELDS, fold, foldName, LOOKS_LIKE, meaningOf } from './names.js';
import type { StockFileOptions as Options } from './options.js';

export type Columns = ReturnType<typeof readColumns>;

const where = (titles: string[], is: (title: string) => boolean) =>
  titles.flatMap((it, at) => (it && is(it) ? at : []));

/** The columns that the user means by a header, or by a number from 1. */
function named(name: string, titles: string[]): number[] {
  const found = [where(titles, (it) => it === name), where(titles, (it) => name !== '' && fold(it) === fold(name))];
  return found.find((indexes) => indexes.length > 0) ?? (/^[1-9]\d{0,3}$/.test(name) ? [Number(name) - 1] : []);
}

/** The columns that have a claim to a field, the best first: all for the ISBN, else those of the best rank. */
export function claimsTo(field: Field, titles: string[], { column = [] }: Options): number[] {
  const given = column.filter((it) => it.field === field);
  if (given.length > 0) return given.flatMap(({ title }) => named(title, titles));
  const free = titles.map((title, at) => (column.some((it) => named(it.title, titles).includes(at)) ? '' : title));
  const rankOf = (at = -1) => meaningOf(free[at] ?? '')?.rank ?? 0;
  const claims = where(free, (title) => meaningOf(title)?.field === field).sort((a, b) => rankOf(a) - rankOf(b));
  const best = claims.filter((at) => field === 'isbn' || rankOf(at) === rankOf(claims[0]));
  // A bare "Date" may as well be when the book was published.
  const isBare = /^(?:date|日期)$/.test(foldName(free[best[0] ?? -1] ?? ''));
  return isBare ? [...best, ...where(free, (title) => LOOKS_LIKE.receivedAt.test(foldName(title)))] : best;
}

/** The flag that reads a column as a field. */
export const columnFlag = (field: string, at: number, titles: string[]) =>
  flag('column', `${field}=${named(titles[at] ?? '', titles).length === 1 ? titles[at] : at + 1}`);

export function readColumns(titles: string[], row: number, options: Options) {
  const find = (name: string, flagName: string): number => {
    const [at] = named(name, titles);
    if (at === undefined) throw new BadFile(`${flagName} names ${excerpt(name)}, but the file has no such column`, row);
    return at;
  };
  for (const { title } of options.column ?? []) if (title) find(title, '--column');
  const indexOf: Partial<Record<Field, number>> = {};
  for (const field of FIELDS) {
    const claims = claimsTo(field, titles, options);
    if (claims.length > 0) indexOf[field] = claims[0];
    if (claims.length < 2 || field === 'isbn') continue;
    const all = claims.map((at) => `${at + 1} (${excerpt(titles[at] ?? '')})`).join(' and ');
    const flags = claims.map((at) => columnFlag(field, at, titles)).join(' or ');
    throw new BadFile(`columns ${all} could both be ${field}: give ${flags}`, row);
  }
  const isbns = claimsTo('isbn', titles, options);
  const values = (options.value ?? []).map(({ column, text, meaning }) => {
    const field = fieldNamed(column);
    const at = (field && indexOf[field]) ?? find(column, '--value');
    if (meaning === 'skip' || [...Object.values(indexOf), ...isbns].includes(at)) return { at, text, meaning };
    throw new BadFile(`--value names a column that is not read: add ${columnFlag('FIELD', at, titles)}`, row);
  });
  const width = Math.max(titles.findLastIndex(Boolean), ...Object.values(indexOf)) + 1;
  return { titles, width, indexOf, isbns, values };
}

/** Names the columns that are not read. One may be a misspelt `condition`. */
export function* noticesOfIgnored({ titles, indexOf, isbns, values }: Columns): Generator<string> {
  const used = [...Object.values(indexOf), ...isbns, ...values.map(({ at }) => at)];
  const others: string[] = [];
  for (const [at, title] of titles.entries()) {
    if (title === '' || used.includes(at)) continue;
    const field = Object.entries(LOOKS_LIKE).find(([, name]) => name.test(foldName(title)))?.[0];
    if (field) yield `Ignoring column ${title}, which may be the ${field}: ${columnFlag(field, at, titles)} reads it.`;
    else others.push(title);
  }
  if (others[0]) yield `Ignoring column${others[1] ? 's' : ''} ${others.join(', ')}: --column FIELD=HEADER reads one.`;
}
