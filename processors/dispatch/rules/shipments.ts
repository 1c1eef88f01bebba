// What has left the warehouse, and which part of the package each copy counts for.
import { deal } from '../../../src/allot.js';
import { groupBy, sumOf } from '../../../src/collections.js';
import { keysOfAll } from '../../../src/contract/partitioner.js';
import type { PackagePart, Shipment } from '../../../src/contract/types.js';
import { flagIdOf } from '../../../src/obstacles.js';
import { isClosed, snsOf, type Package } from '../package.js';
import type { PackageContext } from './context.js';

/** The known ones of the copies that the order did not name. */
export type Books = ReadonlyMap<string, { isbn: string; grade?: string | null }>;

/** How many copies a line of a part still lacks, and in which grades if it minds. */
interface Room {
  isbn: string;
  part: number;
  named: Set<string>;
  count: number;
  grades: string[] | undefined;
}

/** The shipments less the SNs that are recorded already. */
export function newsIn({ shipments: known }: Package, shipments: Shipment[]): Shipment[] {
  const seen = new Set(known.flatMap(({ sns }) => sns));
  const isNew = (sn: string) => !seen.has(sn) && Boolean(seen.add(sn));
  return shipments
    .map(({ trackingNumber, carrier = null, sns }) => ({ trackingNumber, carrier, sns: sns.filter(isNew) }))
    .filter(({ sns }) => sns.length > 0);
}

/** Whether exactly the named copies have left. After anything else, only the platform can say that no more will. */
export function isComplete({ parts, shipments, substitutes, unconfirmed }: Package): boolean {
  return !substitutes && !unconfirmed?.length && sumOf(shipments, ({ sns }) => sns.length) === snsOf(parts).length;
}

/** By SN: the book and the part of each copy that the order names or that has left. */
export function sharesOf({
  parts,
  substitutes = [],
}: Package): Map<string, { isbn: string | null; part: number | null }> {
  const named = parts.flatMap(({ copies }, part) =>
    copies.flatMap(({ isbn, sns }) => sns.map((sn) => ({ sn, isbn, part }))),
  );
  return new Map([...named, ...substitutes].map((share) => [share.sn, share]));
}

/** A copy counts for the part that names it, or else for one that still lacks a copy of its book. */
export function addShipments(context: PackageContext, shipments: Shipment[], books: Books): void {
  const { parcel } = context;
  const news = newsIn(parcel, shipments);
  if (news.length === 0) return;
  const shares = sharesOf(parcel);
  const room = groupBy(parcel.parts.flatMap(roomIn), ({ isbn }) => isbn);
  const takeRoom = (sn: string) => {
    const { isbn, part } = shares.get(sn) ?? {};
    const open = room.get(isbn ?? '')?.filter((some) => some.part === part && some.count > 0) ?? [];
    const own = open.find(({ named }) => named.has(sn)) ?? open[0];
    return own !== undefined && own.count-- > 0;
  };
  for (const { sns } of parcel.shipments) sns.forEach(takeRoom);
  // Its requests have their copies back, or have packed them anew.
  if (parcel.state === 'cancelled') room.clear();
  const isLate = isClosed(parcel);
  const sns = news.flatMap((shipment) => shipment.sns);
  const others = sns.filter((sn) => !takeRoom(sn));
  parcel.shipments = parcel.shipments.concat(news);

  const suited = placeByGrade(others, room, books);
  const substitutes = others.map((sn) => {
    const isbn = shares.get(sn)?.isbn ?? books.get(sn)?.isbn ?? null;
    const own = suited.get(sn);
    if (own) return { sn, isbn, part: own.part };
    const fitting = room.get(isbn ?? '') ?? [];
    // With no room left, a part still hears of it: an earlier substitute may have proved not to fit.
    const open = fitting.filter(({ count }) => count > 0);
    const some = open.find(({ grades }) => !grades) ?? open[0] ?? (isLate ? undefined : fitting[0]);
    if (some) some.count--;
    else if (isbn !== null) tellDeparted(context, isbn, sn, null);
    return { sn, isbn, part: some?.part ?? null };
  });
  if (substitutes.length > 0) parcel.substitutes = (parcel.substitutes ?? []).concat(substitutes);
  const unknown = substitutes.flatMap(({ sn, isbn }) => (isbn === null ? sn : []));
  if (unknown.length > 0) noteUnknown(context, unknown);
  if (isLate) tellLate(context, news);
}

function tellDeparted({ out, parcel }: PackageContext, key: string, sn: string, partitions: number | null): void {
  out.push({ to: 'matching', key, value: { kind: 'Departed', packageId: parcel._id, sn, partitions } });
}

/** A later receive finds the departure. One that is under way may not, so every owner of stock is told as well. */
function noteUnknown(context: PackageContext, sns: string[]): void {
  const { parcel, partitions, writes } = context;
  const detail =
    'The platform shipped SNs that no copy has: ask the warehouse which copies really left, and write those off. ' +
    'Resolving this sends what its requests lack, so first cancel any whose buyer has the book.';
  context.flag('foreign-sn', detail, null, sns);
  parcel.flags = [...(parcel.flags ?? []), flagIdOf(parcel._id, 'foreign-sn', sns)];
  const keys = keysOfAll(partitions);
  for (const sn of sns) {
    const document = { _id: sn, packageId: parcel._id };
    writes.push({ kind: 'ensure', collection: 'departures', document });
    for (const key of keys) tellDeparted(context, key, sn, partitions);
  }
}

function tellLate(context: PackageContext, news: Shipment[]): void {
  const { parcel } = context;
  const shares = sharesOf(parcel);
  for (const { sns, ...tracking } of news) {
    for (const sn of sns) {
      const { isbn, part } = shares.get(sn) ?? {};
      const entry = parcel.parts[part ?? -1];
      if (!entry || !isbn) continue;
      const late = { kind: 'ShippedLate', packageId: parcel._id, isbn, sn, ...tracking } as const;
      context.tell([entry], ({ round, ...ref }) => ({ ...late, ...ref }));
    }
  }
}

function roomIn({ copies, graded = [] }: PackagePart, part: number): Room[] {
  const gradesFor = new Map(graded.flatMap(({ sns, grades }) => sns.map((sn) => [sn, grades])));
  return copies.flatMap(({ isbn, sns }) =>
    Array.from(
      groupBy(sns, (sn) => gradesFor.get(sn)),
      ([grades, own]) => ({ isbn, part, named: new Set(own), count: own.length, grades }),
    ),
  );
}

/** Gives the lines that mind as many copies of their grades as can be. */
function placeByGrade(sns: string[], room: Map<string, Room[]>, books: Books): Map<string, Room> {
  const placed = new Map<string, Room>();
  for (const [isbn, ofBook] of groupBy(sns, (sn) => books.get(sn)?.isbn ?? '')) {
    const byGrade = groupBy(ofBook, (sn) => books.get(sn)?.grade ?? '');
    const rooms = room.get(isbn) ?? [];
    const wants = rooms.map(({ count, grades = [] }) => ({ count, sources: grades }));
    const shares = deal(wants, byGrade);
    rooms.forEach((one, index) => {
      const own = shares[index] ?? [];
      for (const sn of own) placed.set(sn, one);
      one.count -= own.length;
    });
  }
  return placed;
}

/** Tells each part what has left for it since it last heard. */
export function tellShipments(context: PackageContext, final: boolean): void {
  const { parcel } = context;
  const news = parcel.shipments.slice(parcel.told ?? 0);
  if (!final && news.length === 0) return;
  const shares = sharesOf(parcel);
  if (!final) parcel.told = parcel.shipments.length;
  parcel.parts.forEach((entry, part) => {
    const shipments = news
      .map((shipment) => ({ ...shipment, sns: shipment.sns.filter((sn) => shares.get(sn)?.part === part) }))
      .filter(({ sns }) => sns.length > 0);
    const left = groupBy(
      shipments.flatMap(({ sns }) => sns),
      (sn) => shares.get(sn)?.isbn ?? '',
    );
    const copies = Array.from(left, ([isbn, sns]) => ({ isbn, sns }));
    if (final || copies.length > 0)
      context.tell([entry], (ref) => ({
        kind: 'OrderShipped',
        ...ref,
        shipments,
        copies,
        final,
        flags: parcel.flags ?? [],
      }));
  });
}

export function closeAsShipped(context: PackageContext): void {
  context.close('shipped');
  tellShipments(context, true);
}
