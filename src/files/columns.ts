import { excerpt } from '../input/bad-input.js';
import { BadFile, flag } from './bad-file.js';
import { type Field, fieldNamed, FIELDS, fold, foldName, meaningOf, OTHER_RECEIPT } from './names.js';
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
export function claimsTo(field: Field | 'ignore', titles: string[], { column = [] }: Options): number[] {
  const given = column.filter((it) => it.field === field);
  if (given.length > 0) return given.flatMap(({ title }) => named(title, titles));
  const free = titles.map((title, at) => (column.some((it) => named(it.title, titles).includes(at)) ? '' : title));
  const rankOf = (at = -1) => meaningOf(free[at] ?? '')?.rank ?? 0;
  const claims = where(free, (title) => meaningOf(title)?.field === field).sort((a, b) => rankOf(a) - rankOf(b));
  const best = claims.filter((at) => field === 'isbn' || rankOf(at) === rankOf(claims[0]));
  // A bare "Date" may as well be when the book was published.
  const isBare = /^(?:date|日期)$/.test(foldName(free[best[0] ?? -1] ?? ''));
  return isBare ? [...best, ...where(free, (title) => OTHER_RECEIPT.test(foldName(title)))] : best;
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
  const column = options.column ?? [];
  for (const { title } of column) if (title) find(title, '--column');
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
  const read = [...Object.values(indexOf), ...isbns];
  const values = (options.value ?? []).map(({ column: name, text, meaning }) => {
    const field = fieldNamed(name);
    const at = (field && indexOf[field]) ?? find(name, '--value');
    if (['skip', 'defective', 'available'].includes(meaning) || read.includes(at)) return { at, text, meaning };
    const fix = `make it skip, defective or available, or add ${columnFlag('FIELD', at, titles)}`;
    throw new BadFile(`--value gives the meaning ${excerpt(meaning)} to a column that is not read: ${fix}`, row);
  });
  // A column is set aside by its name, or by saying that no column is its field. A condition may still say "Damaged".
  const claimed = (field: Field | 'ignore') => (/condition|grade/.test(field) ? [] : claimsTo(field, titles, {}));
  const waived = column.flatMap(({ field, title }) => (title ? named(title, titles) : claimed(field)));
  const unread = where(titles, Boolean).filter((at) => !read.includes(at) && !waived.includes(at));
  const width = Math.max(titles.findLastIndex(Boolean), ...Object.values(indexOf)) + 1;
  return { titles, width, indexOf, isbns, values, unread };
}
