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
  moved: [['available'], 'available'],
  corrected: [['available'], 'available'],
  regraded: [['available'], 'available'],
  'written-off': [['available', 'quarantined'], 'written-off'],
};

export function attemptOf({ requestId, attempt }: { requestId: string | null; attempt: number | null }): string {
  return `${requestId}#${attempt}`;
}

export function levelOf({ isbn, condition, warehouse }: Pick<LogRow, 'isbn' | 'condition' | 'warehouse'>): string {
  return `${isbn}/${condition}/${warehouse}`;
}

export function poolOf(copy: Pick<LogRow, 'isbn' | 'condition' | 'warehouse'> & { grade?: string | null }): string {
  return `${copy.isbn}/${copy.condition}${copy.grade ? `:${copy.grade}` : ''}/${copy.warehouse}`;
}

/** The copy was taken from its holder, who did not give it back. */
export const isExchange = ({ reason }: LogRow) => reason === 'substituted' || reason === 'copy-withdrawn';

/** Where every copy is, going by log rows alone. */
export class Ledger {
  /** The last row of each SN. */
  readonly copies = new Map<string, LogRow>();

  readonly blocked = new Set<string>();
  readonly quarantined = new Set<string>();

  /** The attempts of which a copy was not found, or an order is to be tried elsewhere. Also each such copy, after its attempt. */
  readonly cameShort = new Set<string>();

  /** By attempt: the copies that it gave back on a cancel, or when the platform dropped an order. */
  private readonly cancelled = new Map<string, Set<string>>();
  /** The copies of orders that were refused for their warehouse, each after its attempt. */
  readonly ruledOut = new Set<string>();
  private readonly returns = new Map<string, number>();
  /** By attempt: the copies that it lost in exchanges. */
  private readonly exchanged = new Map<string, Set<string>>();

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
    const isBack = row.movement === 'restocked' || (last?.reason === 'shipped-by-mistake' && row.operationId !== null);
    if (isBack) this.returns.set(row.sn, this.returnsOf(row.sn) + 1);
    if (row.movement === 'quarantined') this.quarantined.add(row.sn);
    if (row.movement === 'quarantined') this.cameShort.add(attemptOf(row)).add(`${attemptOf(row)} ${row.sn}`);
    if (
      row.movement === 'released' &&
      /^(requested|platform-)/.test(row.reason!) &&
      !this.ruledOut.has(`${attemptOf(row)} ${row.sn}`)
    )
      this.cancelled.set(attemptOf(row), this.cancelledBy(row).add(row.sn));
    // One that takes its own place may have changed since it was given up.
    if (row.movement === 'released' ? isExchange(row) : row.exchangedWith === row.sn) {
      this.exchanged.set(attemptOf(row), this.exchangedBy(row).add(row.sn));
    }
  }

  returnsOf(sn: string): number {
    return this.returns.get(sn) ?? 0;
  }

  exchangedBy(attempt: Parameters<typeof attemptOf>[0]): Set<string> {
    return this.exchanged.get(attemptOf(attempt)) ?? new Set();
  }

  cancelledBy(attempt: Parameters<typeof attemptOf>[0]): Set<string> {
    return this.cancelled.get(attemptOf(attempt)) ?? new Set();
  }

  /** Of one level, or of all. */
  free(level?: string): LogRow[] {
    const free: LogRow[] = [];
    for (const row of this.copies.values()) {
      if (row.status === 'available' && (!level || (level.startsWith(row.isbn) && levelOf(row) === level)))
        free.push(row);
    }
    return free;
  }
}
