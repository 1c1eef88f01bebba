import { groupBy, inBatches, sumOf } from '../../src/collections.js';

export interface Copy {
  sn: string;
  isbn: string;
  /** Only the pipeline and the graded peer know grades and warehouses. */
  grade?: string;
  warehouse?: string;
}

export interface Line {
  isbn: string;
  quantity: number;
  grades?: string[];
}

export interface Reservation {
  requestId: string;
  address: object;
  lines: readonly Line[];
  warehouses?: string[];
}

/** Another way to reserve copies, with durable commits and the records that the pipeline keeps. */
export interface Baseline {
  /** Adds copies, oldest first. */
  load(copies: Iterable<Copy>): Promise<void>;
  /** Takes the oldest free copies for every line, or none at all, and returns how many. A request id is used once. */
  reserve(request: Reservation): Promise<number>;
  /** Throws unless requests, holders and the log agree and no SN is held twice. Call it at rest. */
  verify(): Promise<void>;
  /** The server's processes at this moment, for CPU accounting. */
  serverPids(): Promise<number[]>;
  /** Deletes all that it stored. */
  close(): Promise<void>;
}

/** One line per ISBN, in the order that locks are taken in. */
export function mergedLines(lines: readonly Line[]): Line[] {
  return [...groupBy(lines, (line) => line.isbn)]
    .map(([isbn, same]) => ({ isbn, quantity: sumOf(same, (line) => line.quantity) }))
    .sort((a, b) => (a.isbn < b.isbn ? -1 : 1));
}

export const loadBatches = (copies: Iterable<Copy>) => inBatches(copies, 10_000);

export interface StoredRequest {
  requestId: string;
  state: 'reserved' | 'rejected';
  lines: Line[];
  sns: string[];
}

export interface Holding extends Copy {
  requestId: string;
}

export function checkRecords(requests: StoredRequest[], holders: Holding[], log: Holding[]): void {
  const held = new Map(holders.map((holding) => [holding.sn, holding]));
  const claimed = new Set<string>();
  for (const { requestId, state, lines, sns } of requests) {
    const owed = new Map(state === 'reserved' ? lines.map((line) => [line.isbn, line.quantity]) : []);
    for (const sn of sns) {
      if (claimed.has(sn)) throw new Error(`${sn} is held twice`);
      claimed.add(sn);
      const holding = held.get(sn);
      if (holding?.requestId !== requestId) throw new Error(`${requestId} lists ${sn} but is not its holder`);
      owed.set(holding.isbn, (owed.get(holding.isbn) ?? 0) - 1);
    }
    for (const [isbn, missing] of owed) {
      if (missing !== 0) throw new Error(`${requestId} is ${state} with the wrong number of copies of ${isbn}`);
    }
  }
  const unclaimed = holders.find(({ sn }) => !claimed.has(sn));
  if (unclaimed) throw new Error(`${unclaimed.sn} is held by ${unclaimed.requestId}, which does not list it`);

  for (const { sn, isbn, requestId } of log) {
    const holding = held.get(sn);
    if (holding?.requestId !== requestId || holding.isbn !== isbn) throw new Error(`The log has a stray row for ${sn}`);
    held.delete(sn);
  }
  const [unlogged] = held.keys();
  if (unlogged !== undefined) throw new Error(`The log has no row for ${unlogged}`);
}
