import type { LogRow } from '../../../src/contract/types.js';
import type { World } from '../world.js';

/** For each movement: the statuses it may start from, and the one it leads to. */
const MOVES: Record<string, [from: string[], to: string]> = {
  received: [['unknown'], 'available'],
  reserved: [['available'], 'held'],
  released: [['held'], 'available'],
  shipped: [['held'], 'shipped'],
  quarantined: [['held'], 'quarantined'],
  restocked: [['shipped'], 'available'],
  restored: [['quarantined', 'written-off'], 'available'],
  'marked-defective': [['available'], 'available'],
  'written-off': [['available', 'quarantined'], 'written-off'],
};

export function attemptOf({ requestId, attempt }: { requestId: string | null; attempt: number | null }): string {
  return `${requestId}#${attempt}`;
}

export function poolOf({ isbn, condition, warehouse }: Pick<LogRow, 'isbn' | 'condition' | 'warehouse'>): string {
  return `${isbn}/${condition}/${warehouse}`;
}

/** Where every copy is, going by log rows alone. */
export class Ledger {
  /** The last row of each SN. */
  readonly copies = new Map<string, LogRow>();

  constructor(private readonly world: World) {}

  enter(row: LogRow): void {
    const { world } = this;
    const last = this.copies.get(row.sn);
    const status = last?.status ?? 'unknown';
    const [from, to] = MOVES[row.movement]!;
    const story = () =>
      `${row.sn} was ${row.movement} for ${attemptOf(row)} while ${status} for ${last && attemptOf(last)}`;
    const promise = { reserved: 1 as const, received: 5 as const }[row.movement] ?? 3;
    world.check(promise, from.includes(status) && row.status === to, story);
    if (last?.status === 'held' && row.movement !== 'reserved') {
      world.check(last.requestId === row.requestId ? 6 : 1, attemptOf(last) === attemptOf(row), story);
    }
    world.check(3, row.sequence > (last?.sequence ?? 0), () => `the sequence of ${row.logId} does not rise`);
    this.copies.set(row.sn, row);
  }

  /** Of one pool, or of all. */
  free(pool?: string): LogRow[] {
    const free: LogRow[] = [];
    for (const row of this.copies.values()) {
      if (row.status === 'available' && (!pool || (pool.startsWith(row.isbn) && poolOf(row) === pool))) free.push(row);
    }
    return free;
  }
}
