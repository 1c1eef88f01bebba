// Tryton's stock, as a feed and as a list.
import { z } from 'zod';
import { groupBy } from '../../collections.js';
import { unlessBad } from '../../input/bad-input.js';
import { parseIsbn } from '../../input/isbn.js';
import type { Platform, PlatformSettings } from '../platform.js';
import { customerCode } from './customer.js';
import { copyOnHand, movementsOf, type Lot } from './lot.js';
import { readPlaces } from './places.js';
import { datetime, find, type Instant, type Rpc } from './rpc.js';
import { MOVE, SHIPMENT } from './shipments.js';

const LOT = 'stock.lot';
const DELIVERY = 'stock.shipment.in';
const ROWS_PER_PAGE = 250;
/** A row bears the time at which its transaction began, so each is read again when any such transaction has ended. */
const SETTLED_MS = 10 * 60_000;
const SETTLED_MOVES = [
  ['lot', '!=', null],
  ['state', 'in', ['done', 'cancelled']],
];

const optionsShape = z.strictObject({
  defectiveLocations: z.array(z.string()).default([]),
  gradeField: z
    .string()
    .regex(/^\w+(\.\w+)*$/)
    .optional(),
});

/** The time and the id of the last row that was read. */
type Mark = [microseconds: number, id: number];
const cursorShape = z.array(z.tuple([z.int(), z.int()])).length(4);
const PASSES = [MOVE, LOT].flatMap((model) => [0, SETTLED_MS].map((ageMs) => ({ model, ageMs })));

interface Written {
  id: number;
  lot: number;
  write_date: Instant | null;
}

interface MoveRow extends Written {
  state: string;
  quantity: number;
  from_location: number;
  to_location: number;
  effective_date: Instant | null;
  shipment: string | null;
}

const MOVE_FIELDS = [
  'lot',
  'write_date',
  'state',
  'quantity',
  'from_location',
  'to_location',
  'effective_date',
  'shipment',
];

function microsecondsOf(instant: Partial<Instant> | null): number {
  const { year = 1970, month = 1, day = 1, hour = 0, minute = 0, second = 0, microsecond = 0 } = instant ?? {};
  return Date.UTC(year, month - 1, day, hour, minute, second) * 1_000 + microsecond;
}

export function stockOf(
  until: (signal?: AbortSignal) => Rpc,
  settings: Pick<PlatformSettings, 'options' | 'shopEans'>,
) {
  const { data: options, error } = optionsShape.safeParse(settings.options ?? {});
  if (!options) throw new Error(`Tryton's options are defectiveLocations and gradeField. ${z.prettifyError(error)}`);
  const { defectiveLocations, gradeField } = options;

  /** Those that are copies of books, by id. */
  async function readLots(rpc: Rpc, ids: number[]): Promise<Map<number, Lot>> {
    if (ids.length === 0) return new Map();
    type Row = Written & { number: string; 'product.': { code: string | null } };
    const rows = await find<Row>(
      rpc,
      LOT,
      [['id', 'in', ids]],
      ['number', 'product.code', 'write_date', gradeField ?? 'id'],
    );
    const moves = await find<MoveRow>(
      rpc,
      MOVE,
      [['lot', 'in', ids], ...SETTLED_MOVES, ['quantity', '>', 0]],
      MOVE_FIELDS,
    );
    const places = await readPlaces(
      rpc,
      moves.flatMap((it) => [it.from_location, it.to_location]),
      defectiveLocations,
    );
    const [packageIds, suppliers] = [await readPackageIds(rpc, moves), await readSuppliers(rpc, moves)];
    const byLot = groupBy(moves, ({ lot }) => lot);
    const lots = new Map<number, Lot>();
    for (const row of rows) {
      const [isbn, own] = [row['product.'].code ?? '', byLot.get(row.id) ?? []];
      const isBatch = own.some(({ state, quantity }) => state === 'done' && quantity !== 1);
      if (isBatch || unlessBad(() => parseIsbn(isbn, settings)) !== isbn) continue;
      lots.set(row.id, {
        sn: row.number,
        isbn,
        grade: gradeField ? valueAt(row, gradeField) : null,
        writtenAt: microsecondsOf(row.write_date),
        moves: own.map((move) => ({
          id: move.id,
          isDone: move.state === 'done',
          from: places.get(move.from_location)!,
          to: places.get(move.to_location)!,
          writtenAt: microsecondsOf(move.write_date),
          date: move.effective_date && microsecondsOf(move.effective_date) / 1_000,
          packageId: packageIds.get(move.shipment) ?? null,
          supplier: suppliers.get(move.shipment) ?? null,
        })),
      });
    }
    return lots;
  }

  return {
    async movementsSince(cursor, signal) {
      const rpc = until(signal);
      if (cursor === null) return { movements: [], cursor: JSON.stringify(await presentMarks(rpc)), hasMore: false };
      const marks = cursorShape.parse(JSON.parse(cursor));
      const [changed, regraded, touched] = [new Set<number>(), new Set<number>(), new Set<number>()];
      let hasMore = false;
      for (const [index, { model, ageMs }] of PASSES.entries()) {
        const rows = model === LOT && !gradeField ? [] : await writtenAfter(rpc, model, marks[index]!, ageMs);
        for (const { id, lot = id, write_date } of rows) {
          (model === LOT ? regraded : changed).add(id);
          touched.add(lot);
          marks[index] = [microsecondsOf(write_date), id];
        }
        hasMore ||= rows.length === ROWS_PER_PAGE;
      }
      const lots = [...(await readLots(rpc, [...touched]))];
      const movements = lots.flatMap(([id, lot]) => movementsOf(lot, changed, regraded.has(id) && lot.grade !== null));
      return { movements, cursor: JSON.stringify(marks), hasMore };
    },

    async onHand(cursor, signal) {
      const rpc = until(signal);
      const after = Number(cursor ?? 0);
      const ids = (await find(rpc, LOT, [['id', '>', after]], ['id'], ROWS_PER_PAGE)).map(({ id }) => id);
      const copies = [...(await readLots(rpc, ids)).values()].flatMap(copyOnHand);
      return { copies, cursor: String(ids.at(-1) ?? after), hasMore: ids.length === ROWS_PER_PAGE };
    },
  } satisfies Partial<Platform>;
}

function byTime(rpc: Rpc, model: string, domain: unknown[], order: 'ASC' | 'DESC', limit: number) {
  const fields = model === MOVE ? ['write_date', 'lot'] : ['write_date'];
  const sort = [
    ['write_date', order],
    ['id', order],
  ];
  type Row = Omit<Written, 'lot'> & Partial<Written>;
  return rpc<Row[]>(`${model}.search_read`, [domain, 0, limit, sort, fields], { active_test: false });
}

function writtenAfter(rpc: Rpc, model: string, [microseconds, id]: Mark, ageMs: number) {
  const time = { ...datetime(Math.floor(microseconds / 1_000)), microsecond: microseconds % 1_000_000 };
  const domain = [
    [
      'OR',
      ['write_date', '>', time],
      [
        ['write_date', '=', time],
        ['id', '>', id],
      ],
    ],
    ...(ageMs > 0 ? [['write_date', '<', datetime(Date.now() - ageMs)]] : []),
    ...(model === MOVE ? SETTLED_MOVES : []),
  ];
  return byTime(rpc, model, domain, 'ASC', ROWS_PER_PAGE);
}

async function presentMarks(rpc: Rpc): Promise<Mark[]> {
  const marks = PASSES.map(async ({ model }): Promise<Mark> => {
    const [last] = await byTime(rpc, model, [['write_date', '!=', null]], 'DESC', 1);
    return [microsecondsOf(last?.write_date ?? null), last?.id ?? 0];
  });
  return Promise.all(marks);
}

async function readShipments<Row>(rpc: Rpc, model: string, moves: MoveRow[], fields: string[]) {
  const ids = moves.flatMap(({ shipment }) =>
    shipment?.startsWith(`${model},`) ? Number(shipment.split(',')[1]) : [],
  );
  return ids.length > 0 ? find<Row>(rpc, model, [['id', 'in', [...new Set(ids)]]], fields) : [];
}

/** By shipment. */
async function readSuppliers(rpc: Rpc, moves: MoveRow[]): Promise<Map<string | null, string | null>> {
  const rows = await readShipments<{ 'supplier.': { name: string | null } }>(rpc, DELIVERY, moves, ['supplier.name']);
  return new Map(rows.map((row) => [`${DELIVERY},${row.id}`, row['supplier.'].name]));
}

/** By shipment. Staff may have changed its reference, and the customer's code still names the package. */
async function readPackageIds(rpc: Rpc, moves: MoveRow[]): Promise<Map<string | null, string | null>> {
  type Row = { reference: string | null; 'customer.': { code: string } };
  const rows = await readShipments<Row>(rpc, SHIPMENT, moves, ['reference', 'customer.code']);
  const prefix = customerCode('');
  return new Map(
    rows.map(({ id, reference, 'customer.': { code } }) => [
      `${SHIPMENT},${id}`,
      code.startsWith(prefix) ? code.slice(prefix.length) : reference,
    ]),
  );
}

function valueAt(row: object, path: string): string | null {
  const names = path.split('.').map((field, index, all) => (index < all.length - 1 ? `${field}.` : field));
  const value = names.reduce<unknown>((at, field) => (at as Record<string, unknown> | null)?.[field], row);
  return typeof value === 'string' ? value.trim() || null : null;
}
