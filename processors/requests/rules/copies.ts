// Which copies a request has, and which line each serves.
import { deal } from '../../../src/allot.js';
import { groupBy, required, sumOf } from '../../../src/collections.js';
import type { Copies, EventLine } from '../../../src/contract/types.js';
import type { Warehouses } from '../../../src/warehouses.js';
import { hasParts, isTravelling, wasUndone } from '../request.js';
import type { Part, Request, RequestLine, Terms } from '../request.js';

export interface PlacedCopy {
  isbn: string;
  sn: string;
  warehouse: string;
  grade: string | null;
}

export function snsIn(copies: { sns: string[] }[]): string[] {
  // flatMap is several times as slow.
  const all: string[] = [];
  for (const { sns } of copies) for (const sn of sns) all.push(sn);
  return all;
}

export function copiesByIsbn(items: { isbn: string; sn: string }[]): Copies[] {
  const groups = groupBy(items, (item) => item.isbn);
  return Array.from(groups, ([isbn, group]) => ({ isbn, sns: group.map((item) => item.sn) }));
}

export function copiesIn(copies: Copies[]): { isbn: string; sn: string }[] {
  return copies.flatMap(({ isbn, sns }) => sns.map((sn) => ({ isbn, sn })));
}

export function copiesOf(
  lines: Pick<RequestLine, 'isbn' | 'sns' | 'origins'>[],
  { warehouse: usual }: Terms,
): PlacedCopy[] {
  return lines.flatMap(({ isbn, sns, origins }) => {
    const originOf = origins && new Map(origins.flatMap((origin) => origin.sns.map((sn) => [sn, origin])));
    return sns.map((sn) => ({
      isbn,
      sn,
      warehouse: originOf?.get(sn)?.warehouse ?? usual,
      grade: originOf?.get(sn)?.grade ?? null,
    }));
  });
}

/** The line with just these copies. */
export function withCopies({ origins, ...line }: RequestLine, copies: PlacedCopy[], terms: Terms): RequestLine {
  const unusual = copies.filter(({ warehouse, grade }) => grade !== null || warehouse !== terms.warehouse);
  const groups = Array.from(groupBy(unusual, ({ warehouse, grade }) => `${grade}/${warehouse}`).values(), (group) => {
    const { warehouse, grade } = required(group[0], 'copy');
    return { warehouse, grade, sns: group.map(({ sn }) => sn) };
  });
  return { ...line, sns: copies.map(({ sn }) => sn), ...(groups.length > 0 && { origins: groups }) };
}

/** The request's lines less these copies. Of an SN that a line has twice, the first was cancelled and stays. */
export function withoutCopies({ lines, terms }: Request, sns: ReadonlySet<string>): RequestLine[] {
  const rest = new Set(sns);
  return lines.map((line) => {
    if (!line.sns.some((sn) => rest.has(sn))) return line;
    const kept = copiesOf([line], terms)
      .reverse()
      .filter(({ sn }) => !rest.delete(sn));
    return withCopies(line, kept.reverse(), terms);
  });
}

export function takesGrade({ grades }: RequestLine, grade: string | null): boolean {
  return !grades || grades.includes(grade ?? '');
}

const kindOf = (isAdded: boolean, grade: string | null) => `${isAdded} ${grade ?? ''}`;

/** Gives each line the copies that it names, and then as many others as suit it. Those in `added` come last. */
export function distribute(
  lines: RequestLine[],
  copies: PlacedCopy[],
  terms: Terms,
  added: ReadonlySet<string> = new Set(),
): { lines: RequestLine[]; spare: PlacedCopy[] } {
  const namedBy = new Map(lines.flatMap((line) => line.named.map((sn) => [sn, line])));
  const given = groupBy(copies, ({ isbn, sn, grade }) => {
    const line = namedBy.get(sn);
    return line?.isbn === isbn && takesGrade(line, grade) ? line : null;
  });
  const free = groupBy(given.get(null) ?? [], ({ isbn }) => isbn);
  for (const [isbn, ofBook] of groupBy(lines, (line) => line.isbn)) {
    const byKind = groupBy(free.get(isbn) ?? [], ({ sn, grade }) => kindOf(added.has(sn), grade));
    const present = [...new Set(free.get(isbn)?.map(({ grade }) => grade))];
    const wants = ofBook.map(({ quantity, named, grades = present }) => ({
      count: quantity - named.length,
      sources: [false, true].flatMap((isAdded) => grades.map((grade) => kindOf(isAdded, grade))),
    }));
    const shares = deal(wants, byKind);
    ofBook.forEach((line, index) => given.set(line, (given.get(line) ?? []).concat(shares[index] ?? [])));
    free.set(isbn, [...byKind.values()].flat());
  }
  return {
    lines: lines.map((line) => withCopies(line, given.get(line) ?? [], terms)),
    spare: [...free.values()].flat(),
  };
}

export function describeShortage(lines: RequestLine[], allowed: string[], known: Warehouses): string {
  const short = lines.filter((line) => line.shortage);
  const some = (items: string[]) => {
    const all = [...new Set(items)];
    return `${all.slice(0, 5).join(', ')}${all.length > 5 ? ` and ${all.length - 5} more` : ''}`;
  };
  const elsewhere = groupBy(
    short.flatMap(({ isbn, elsewhere = [] }) => elsewhere.map((warehouse) => ({ isbn, warehouse }))),
    ({ warehouse }) => warehouse,
  );
  const others = Array.from(elsewhere, ([warehouse, books]) => {
    const closed = known.find(warehouse)?.closed ? ', which is closed,' : '';
    return `The warehouse ${warehouse}${closed} has ${some(books.map(({ isbn }) => isbn))}.`;
  });
  const unknown = allowed.filter((name) => !known.find(name)).map((name) => known.describeUnknown(name));
  return [`Short of ${some(short.map(({ isbn }) => isbn))}.`, ...unknown.slice(0, 3), ...others.slice(0, 3)].join(' ');
}

export function hasUnpacked({ lines, parts }: Request): boolean {
  const count = (copies: { sns: string[] }[]) => sumOf(copies, ({ sns }) => sns.length);
  return count(lines) > sumOf(parts, (part) => count(part.copies));
}

export function unpackedCopies({ lines, parts, terms }: Request): PlacedCopy[] {
  const isPacked = onceEach(parts.flatMap((part) => snsIn(part.copies)));
  return copiesOf(lines, terms).filter(({ sn }) => !isPacked(sn));
}

/** Tells the copies of the parts that have shipped or were cancelled. */
export function settledIn({ parts }: Request): (sn: string) => boolean {
  return onceEach(parts.flatMap((part) => (isTravelling(part) ? [] : snsIn(part.copies))));
}

/** None of its copies is on its way, and some are still to go. */
export function awaitsPacking(request: Request): boolean {
  const { parts, toMatch } = request;
  return !hasParts(request) || (!parts.some(isTravelling) && (toMatch.length > 0 || hasUnpacked(request)));
}

/** Says yes once for each SN given. A line lists an SN twice if it came back after it was cancelled. */
function onceEach(sns: string[]): (sn: string) => boolean {
  const rest = groupBy(sns, (sn) => sn);
  return (sn) => rest.get(sn)?.pop() !== undefined;
}

/** The copies of a part that are held for it or have left for it. */
export function keptIn({ status, copies }: Part): string[] {
  return status === 'released' ? [] : snsIn(copies);
}

/** Those that were taken back while the attempt went on. */
export function cancelledCopies({ state, parts }: Request): string[] {
  return wasUndone(state) ? [] : parts.flatMap((part) => (part.status === 'released' ? snsIn(part.copies) : []));
}

/** Gives a line's copies that are held for the request or have left for it. Each cancelled copy is taken out once. */
export function withoutCancelled({ state, parts }: Request): (sns: string[]) => string[] {
  const gone = parts.flatMap((part) => (part.status === 'released' ? snsIn(part.copies) : []));
  const isGone = onceEach(gone);
  return (sns) => (wasUndone(state) ? [] : gone.length > 0 ? sns.filter((sn) => !isGone(sn)) : sns);
}

/** The warehouse that has most of their copies. */
export function leadOf(lines: RequestLine[], terms: Terms): string {
  const counts = new Map(terms.warehouses.map((name) => [name, 0]));
  const add = (name: string, more: number) => counts.set(name, (counts.get(name) ?? 0) + more);
  for (const { sns, origins = [] } of terms.warehouses.length > 1 ? lines : []) {
    for (const origin of origins) add(origin.warehouse, origin.sns.length);
    add(terms.warehouse, sns.length - sumOf(origins, (origin) => origin.sns.length));
  }
  return [...counts].reduce((one, other) => (other[1] > one[1] ? other : one))[0];
}

/** The lines as users see them: one for each book, with the copies that are held for the request or have left for it. */
export function visibleLines(request: Request): EventLine[] {
  const [keep, keepGraded] = [withoutCancelled(request), withoutCancelled(request)];
  const visible = new Map<string, EventLine>();
  for (const { isbn, quantity, sns, origins = [], shortage } of request.lines) {
    const other = visible.get(isbn);
    const line = { isbn, quantity, sns: keep(sns), shortage, grades: other?.grades ?? [] };
    for (const { grade, sns } of origins) if (grade !== null) addGraded(line, grade, keepGraded(sns));
    visible.set(isbn, other ? joined(other, line) : line);
  }
  return [...visible.values()];
}

function addGraded({ grades }: EventLine, grade: string, sns: string[]): void {
  const same = grades.find((other) => other.grade === grade);
  if (same) same.sns = same.sns.concat(sns);
  else if (sns.length > 0) grades.push({ grade, sns });
}

function joined(one: EventLine, other: EventLine): EventLine {
  const shortages = [one, other].flatMap(({ shortage }) => shortage ?? []);
  const [missing, refusedSns] = [sumOf(shortages, (it) => it.missing), shortages.flatMap((it) => it.refusedSns)];
  const shortage = shortages[0] ? { ...shortages[0], missing, refusedSns } : null;
  return { ...other, quantity: one.quantity + other.quantity, sns: one.sns.concat(other.sns), shortage };
}
