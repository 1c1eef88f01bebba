// A lot as a copy. Tryton rewrites old moves, and their ids are not in the order of doing, so where a copy is always
// comes from the balance of all its moves. The moves that have changed only say which kind of news that is.
import { sumOf } from '../../collections.js';
import type { CopyOnHand, StockMovement } from '../platform.js';
import type { Place } from './places.js';

export interface LotMove {
  id: number;
  isDone: boolean;
  from: Place;
  to: Place;
  /** In microseconds. */
  writtenAt: number;
  /** The day on which it took effect. */
  date: number | null;
  /** Of its customer shipment. */
  packageId: string | null;
  /** Of its supplier shipment. */
  supplier: string | null;
}

export interface Lot {
  sn: string;
  isbn: string;
  grade: string | null;
  writtenAt: number;
  /** Those that are done or cancelled, by id. */
  moves: LotMove[];
}

const isInside = ({ kind }: Place) => kind === 'shelf' || kind === 'dock';
const doneOf = ({ moves }: Lot) => moves.filter(({ isDone }) => isDone);

/** Each piece of the lot that is in a warehouse. More than one makes it a batch, which is no copy. */
function placesOf(lot: Lot): Place[] {
  const balances = new Map<Place, number>();
  for (const { from, to } of doneOf(lot)) {
    balances.set(from, (balances.get(from) ?? 0) - 1);
    balances.set(to, (balances.get(to) ?? 0) + 1);
  }
  const inside = [...balances].filter(([place]) => isInside(place));
  const total = sumOf(inside, ([, count]) => count);
  // Staff can book a move from a location that does not have the lot, which leaves it in two.
  const [latest] = doneOf(lot)
    .filter(({ to }) => isInside(to) && (balances.get(to) ?? 0) > 0)
    .sort((one, other) => other.writtenAt - one.writtenAt);
  return latest && total > 0 ? Array.from({ length: total }, () => latest.to) : [];
}

function copyAt(lot: Lot, { warehouse, condition }: Place): CopyOnHand {
  const { sn, isbn, grade } = lot;
  return {
    sn,
    isbn,
    warehouse: warehouse ?? '',
    condition,
    grade: condition === 'defective' ? null : grade,
    supplier: doneOf(lot).findLast(({ supplier }) => supplier)?.supplier,
    receivedAt: doneOf(lot)[0]?.date,
  };
}

export function copyOnHand(lot: Lot): CopyOnHand[] {
  const places = placesOf(lot);
  return places.flatMap((place) => (places.length === 1 && place.kind === 'shelf' ? copyAt(lot, place) : []));
}

/** `changed` has the ids of moves, and `isRegraded` says that the lot itself was written. */
export function movementsOf(lot: Lot, changed: ReadonlySet<number>, isRegraded: boolean): StockMovement[] {
  const [place, another] = placesOf(lot);
  if (another) return [];
  const done = doneOf(lot);
  const news = lot.moves.filter(({ id }) => changed.has(id));
  // The count tells apart a move that was committed late, with an older time.
  const latest = Math.max(lot.writtenAt, ...lot.moves.map(({ writtenAt }) => writtenAt));
  const sequence = Math.floor(latest / 1_000) * 1_000 + 4 * done.length;
  const shelf = place?.kind === 'shelf' ? place : null;
  const movements: StockMovement[] = [];

  const arrival = news.findLast(({ isDone, from, to }) => isDone && from.kind !== 'shelf' && to.kind === 'shelf');
  const entry = arrival && done.findLast(({ id, from, to }) => id <= arrival.id && !isInside(from) && isInside(to));
  if (arrival && entry?.from.kind === 'customer') {
    const { packageId } = done.findLast(({ id, to }) => id < entry.id && to.kind === 'customer') ?? {};
    movements.push({ ...copyAt(lot, shelf ?? arrival.to), type: 'returned', sequence, packageId });
  }
  if (!shelf) {
    const hasLeft = news.some(({ isDone, from, to }) =>
      isDone
        ? from.kind === 'shelf' || (from.kind === 'dock' && !isInside(to))
        : to.kind === 'shelf' && !isInside(from),
    );
    if (!hasLeft && movements.length === 0) return [];
    const exit = done
      .filter(({ from, to }) => isInside(from) && to.kind !== 'shelf')
      .sort((one, other) => one.writtenAt - other.writtenAt)
      .at(-1);
    const type = exit?.to.kind === 'customer' ? 'shipped' : 'written-off';
    return [...movements, { sn: lot.sn, isbn: lot.isbn, type, sequence: sequence + 3, packageId: exit?.packageId }];
  }
  const copy = copyAt(lot, shelf);
  const within = news.filter(({ from, to }) => from.kind === 'shelf' && to.kind === 'shelf');
  // Cancelling a loss that was done brings the copy back.
  const isFound = news.some(({ isDone, from, to }) => !isDone && from.kind === 'shelf' && to.kind === 'away');
  if (arrival && movements.length === 0) movements.push({ ...copy, type: 'received', sequence: sequence + 1 });
  else if (isFound || within.some(({ from, to }) => from.warehouse !== to.warehouse))
    movements.push({ ...copy, type: 'moved', sequence: sequence + 1 });
  const crosses = within.some(({ from, to }) => (from.condition === 'defective') !== (to.condition === 'defective'));
  if (shelf.condition === 'defective' && crosses) movements.push({ ...copy, type: 'damaged', sequence: sequence + 2 });
  else if (shelf.condition !== 'defective' && (isRegraded || (crosses && shelf.condition === 'good')))
    movements.push({ ...copy, type: 'regraded', sequence: sequence + 2 });
  return movements;
}
