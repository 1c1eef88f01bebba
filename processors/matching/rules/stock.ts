import { required } from '../../../src/collections.js';
import { Conflict, type Write } from '../../../src/engine/ports.js';
import {
  levelIdOf,
  listingOf,
  poolIdOf,
  type Copy,
  type CopyStatus,
  type HeldCopy,
  type Hold,
  type Movement,
  type Operation,
  type PoolKey,
} from '../records.js';
import type { CachedPool } from './cached-pool.js';
import { LoadedPool } from './loaded-pool.js';

export interface Holding {
  hold: Hold;
  copy: HeldCopy;
}

/**
 * The stock that one step works on, in memory. The loader puts in what a message needs before the rules see it,
 * and null stands for what was looked for and does not exist.
 */
export class Stock {
  readonly pools = new Map<string, LoadedPool | CachedPool>();
  readonly holds = new Map<string, Hold | null>();
  readonly copies = new Map<string, Copy | null>();
  readonly holdings = new Map<string, Holding | null>();
  readonly operations = new Map<string, Operation | null>();
  /** By hold id: whether its `fill: all` request is still matching, and so may give its copies back. */
  readonly unsettled = new Map<string, boolean>();
  readonly changedLevels = new Set<string>();

  private readonly lastPoolOf = new Map<string, PoolKey & { id: string }>();
  private readonly gradedIds = new Map<PoolKey, Map<string, string>>();
  private readonly storedHolds = new Set<string>();
  private readonly changedHolds = new Map<Hold, { lostCopies: boolean }>();
  private readonly changedCopies = new Map<Copy, 'insert' | 'replace'>();
  private readonly inserts: Write[] = [];

  constructor(
    readonly defaultWarehouse: string,
    /** Best first. */
    readonly grades: readonly string[] = [],
  ) {}

  /** Joining and hashing an id costs more than matching a line, and an ISBN is mostly asked for in one pool. */
  poolIdFor({ warehouse, condition }: Omit<PoolKey, 'isbn'>, isbn: string): string {
    const last = this.lastPoolOf.get(isbn);
    if (last?.warehouse === warehouse && last.condition === condition) return last.id;
    const id = poolIdOf({ isbn, warehouse, condition });
    this.lastPoolOf.set(isbn, { isbn, warehouse, condition, id });
    return id;
  }

  /** The same saving for a level's graded pools, which every line of the book asks for. */
  gradedIdFor(level: PoolKey, grade: string): string {
    let ids = this.gradedIds.get(level);
    if (!ids) this.gradedIds.set(level, (ids = new Map<string, string>()));
    let id = ids.get(grade);
    if (!id)
      ids.set(
        grade,
        (id = poolIdOf({ isbn: level.isbn, warehouse: level.warehouse, condition: level.condition, grade })),
      );
    return id;
  }

  pool(id: string): LoadedPool | CachedPool {
    return required(this.pools.get(id), 'loaded pool');
  }

  loadedPool(id: string): LoadedPool {
    const pool = this.pool(id);
    return required(pool instanceof LoadedPool ? pool : null, 'pool that was read from MongoDB');
  }

  /** The pools of one level that may serve these grades, in order. Any copy will do for none, and the worst goes first. */
  poolsFor(levelId: string, grades: readonly string[] = []): (LoadedPool | CachedPool)[] {
    const plain = this.pool(levelId);
    const present = plain.grades;
    if (!present) return grades.length > 0 ? [] : [plain];
    const rank = (grade: string) => (this.grades.includes(grade) ? this.grades.indexOf(grade) : this.grades.length);
    const chosen =
      grades.length > 0
        ? grades.filter((grade) => present.includes(grade))
        : present.toSorted((one, other) => rank(other) - rank(one));
    const graded = chosen.map((grade) => this.loadedPool(this.gradedIdFor(plain.pool, grade)));
    return grades.length > 0 ? graded : [plain, ...graded];
  }

  /** Puts a copy on sale. */
  list(copy: Copy): void {
    this.loadedPool(poolIdOf(copy)).add(listingOf(copy));
    if (copy.grade) this.loadedPool(levelIdOf(copy)).addGrade(copy.grade);
    this.changedLevels.add(levelIdOf(copy));
  }

  unlist(copy: Copy): void {
    this.loadedPool(poolIdOf(copy)).remove(listingOf(copy));
    this.changedLevels.add(levelIdOf(copy));
  }

  copy(sn: string): Copy | null {
    return loaded(this.copies.get(sn));
  }

  holding(sn: string): Holding | null {
    return loaded(this.holdings.get(sn));
  }

  statusOf(copy: Copy): CopyStatus {
    return copy.writtenOff ? 'written-off' : (this.holding(copy._id)?.copy.status ?? 'available');
  }

  addStoredHold(hold: Hold): void {
    if (this.holds.has(hold._id)) return;
    this.holds.set(hold._id, hold);
    this.storedHolds.add(hold._id);
    for (const copy of hold.copies) this.holdings.set(copy.sn, { hold, copy });
  }

  claim(hold: Hold, copy: HeldCopy): void {
    // The unique index does not see a repeat within one hold, nor a hold that is gone again before the commit.
    if (this.holdings.get(copy.sn)) throw new Conflict('A candidate is held already.');
    hold.copies.push(copy);
    this.holdings.set(copy.sn, { hold, copy });
    this.saveHold(hold);
  }

  unclaim(hold: Hold, sns: ReadonlySet<string>): void {
    hold.copies = hold.copies.filter((copy) => !sns.has(copy.sn));
    for (const sn of sns) this.holdings.set(sn, null);
    this.changedHolds.set(hold, { lostCopies: true });
  }

  saveHold(hold: Hold): void {
    this.holds.set(hold._id, hold);
    if (!this.changedHolds.has(hold)) this.changedHolds.set(hold, { lostCopies: false });
  }

  saveCopy(copy: Copy): void {
    const isNew = !this.copies.get(copy._id);
    if (isNew) this.holdings.set(copy._id, null);
    if (!this.changedCopies.has(copy)) this.changedCopies.set(copy, isNew ? 'insert' : 'replace');
    this.copies.set(copy._id, copy);
  }

  saveMovement(document: Movement): void {
    this.inserts.push({ kind: 'insert', collection: 'movements', document });
  }

  saveOperation(document: Operation): void {
    this.operations.set(document._id, document);
    this.inserts.push({ kind: 'insert', collection: 'operations', document });
  }

  /** All but the pools, which close themselves. */
  writes(): Write[] {
    // The unique index is checked write by write, so every hold that lost a copy goes before any that gained one.
    const deletes: Write[] = [];
    const others: Write[] = [];
    for (const [hold, { lostCopies }] of this.changedHolds) {
      const isStored = this.storedHolds.has(hold._id);
      const isEmpty = hold.copies.length === 0 && hold.waitingFor.length === 0;
      if (isStored && (lostCopies || isEmpty)) deletes.push({ kind: 'delete', collection: 'holds', id: hold._id });
      if (!isEmpty)
        others.push({ kind: isStored && !lostCopies ? 'replace' : 'insert', collection: 'holds', document: hold });
    }
    for (const [document, kind] of this.changedCopies) others.push({ kind, collection: 'copies', document });
    return deletes.concat(others, this.inserts);
  }
}

function loaded<Value>(value: Value | null | undefined): Value | null {
  if (value === undefined) throw new Error('Invariant broken: the rules asked for a copy that was not loaded');
  return value;
}
