// Judges what matching gives and withholds, against the free copies of the log.
import type { BookRecord } from '../../../processors/matching/records.js';
import type { Policy } from '../../../processors/requests/rules/context.js';
import { groupBy, range, sumOf } from '../../../src/collections.js';
import type { LogRow, Match, Matched, StockLevel } from '../../../src/contract/types.js';
import { warehousesOf, type SentLine, type Upstream } from '../upstream.js';
import type { World } from '../world.js';
import { attemptOf, levelOf, poolOf, type Ledger } from './ledger.js';
import { Shortages } from './shortages.js';

export function takesGrade({ grades }: { grades?: string[] }, { grade }: LogRow): boolean {
  return !grades?.length || grades.includes(grade!);
}

/** By Hall's theorem: the most that any set of lines wants beyond the copies that suit one of them. */
export function leastMissing(lines: SentLine[], copies: LogRow[]): number {
  const sets = range(2 ** lines.length).map((bits) => lines.filter((_, index) => bits & (1 << index)));
  const suiting = (set: SentLine[]) => copies.filter((copy) => set.some((line) => takesGrade(line, copy))).length;
  return Math.max(...sets.map((set) => sumOf(set, ({ quantity }) => quantity) - suiting(set)));
}

export class Matches {
  readonly contended = new Set<string>();
  readonly shortages: Shortages;
  private readonly unanswered: Match[] = [];
  private readonly lastReserved = new Map<string, LogRow>();

  constructor(
    private readonly world: World,
    private readonly upstream: Upstream,
    private readonly policy: Policy,
    private readonly ledger: Ledger,
  ) {
    this.shortages = new Shortages(world);
  }

  /** Whether a request may have this copy, whatever its grade. */
  private suits(requestId: string, isbn: string, among?: string[]): (copy: LogRow | undefined) => boolean {
    const reserve = this.upstream.reserves.get(requestId)!;
    const { condition } = this.policy.businessTypes.get(reserve.businessType)!;
    const warehouses = among ?? this.upstream.commandsOf.get(requestId)!.flatMap(warehousesOf);
    return (copy) =>
      copy?.isbn === isbn &&
      copy.status === 'available' &&
      !this.ledger.blocked.has(isbn) &&
      copy.condition === condition &&
      warehouses.includes(copy.warehouse) &&
      (reserve.supplier === null || this.upstream.receipts.get(copy.sn)!.supplier === reserve.supplier);
  }

  onReserved(row: LogRow): void {
    const { world, ledger, upstream } = this;
    if (row.reason === 'substituted') return world.count('copy exchanged');
    const { sn, isbn } = row;
    const requestId = row.requestId!;
    const suits = this.suits(requestId, isbn);
    const asked = upstream.commandsOf.get(requestId)!.map(({ lines = [] }) => lines.filter((it) => it.isbn === isbn));
    const copy = ledger.copies.get(sn);
    if (copy?.status === 'available') {
      const isAsked = asked.flat().some((line) => takesGrade(line, copy));
      world.check('matching', suits(copy) && isAsked, () => `${sn} does not suit ${requestId}`);
    }

    const earlier = this.lastReserved.get(sn);
    if (earlier?.requestId === requestId && earlier.attempt !== row.attempt)
      world.count('same copy in a later attempt');
    this.lastReserved.set(sn, row);
    if (upstream.reserves.get(requestId)!.supplier !== null) world.count("supplier's copy reserved");
    if (asked.flat().some((line) => line.sns?.includes(sn))) return world.count('named copy reserved');
    // Lines that share a book take their copies in the order of the lines.
    if (!world.calm || asked.some((lines) => lines.length > 1)) return;
    const ageOf = (id: string) => upstream.receipts.get(id)!.receivedAt!;
    const worth = ({ grade }: LogRow) => (grade ? this.policy.grades.toReversed().indexOf(grade) : -1);
    const takesAny = asked.flat().every((line) => !line.grades);
    for (const other of ledger.copies.values()) {
      if (!suits(other) || other.warehouse !== row.warehouse) continue;
      const goesFirst =
        poolOf(other) === poolOf(row) ? ageOf(other.sn) < ageOf(sn) : takesAny && worth(other) < worth(row);
      if (goesFirst) return world.check('matching', false, () => `${requestId} got ${sn} before ${other.sn}`);
    }
  }

  onMatch(match: Match): void {
    this.unanswered.push(match);
  }

  /** A partition's records are in the order of deciding, so the ledger stands just as it did for this answer. */
  onMatched(matched: Matched): Match {
    const { unanswered } = this;
    const isIt = (match: Match) =>
      attemptOf(match) === attemptOf(matched) && match.lines[0]!.isbn === matched.lines[0]!.isbn;
    const [match] = unanswered.splice(unanswered.findIndex(isIt), 1) as [Match];
    if (match.survey) this.world.count('survey');
    else this.judge(match, matched);
    return match;
  }

  private judge(match: Match, matched: Matched): void {
    const { world, ledger } = this;
    const { requestId } = matched;
    const warehouses = (match.warehouses.length > 0 ? match.warehouses : [match.warehouse]).filter(
      (it) => !match.avoid.includes(it),
    );
    for (const [isbn, answers] of groupBy(matched.lines, (line) => line.isbn)) {
      const shortages = answers.flatMap(({ shortage }) => shortage ?? []);
      if (shortages.length === 0) continue;
      const suits = this.suits(requestId, isbn, warehouses);
      const refused = shortages.flatMap(({ refusedSns }) => refusedSns);
      for (const { sn } of refused) {
        world.check(2, !suits(ledger.copies.get(sn)), () => `${requestId} was refused ${sn}, which is free`);
      }
      const taken = answers.flatMap(({ sns }) => sns.map((sn) => ledger.copies.get(sn)!));
      const lines = match.lines.filter((line) => line.isbn === isbn);
      const least = Math.max(leastMissing(lines, ledger.free().filter(suits).concat(taken)), refused.length);
      const missing = sumOf(shortages, (shortage) => shortage.missing);
      world.check(2, missing === least, () => `${requestId} misses ${missing} of ${isbn}, and not ${least}`);
      if (shortages.some(({ reason }) => reason === 'contended')) {
        world.check(
          8,
          match.fill === 'all' || match.isPatient,
          () => `${requestId} waits for a rival, and could do with less`,
        );
        world.count('waited for a rival');
        this.contended.add(requestId);
      } else if (match.fill === 'all') this.onGone(requestId, lines, suits);
    }
  }

  private onGone(requestId: string, lines: Match['lines'], suits: (copy: LogRow) => boolean): void {
    const free = this.ledger.free().filter(suits);
    // A copy that took the place of another was not its holder's choice.
    const isTaken = (row: LogRow) => row.movement === 'reserved' && row.requestId !== requestId && !row.reason;
    const held = [...this.ledger.copies.values()].filter(
      (row) => isTaken(row) && suits({ ...row, status: 'available' }),
    );
    const isFilledBy = (more: LogRow[]) => {
      const copies = free.concat(more);
      const hasNamed = lines.every(({ sns }) => sns.every((sn) => copies.some((copy) => copy.sn === sn)));
      return hasNamed && leastMissing(lines, copies) === 0;
    };
    this.shortages.onGone(held, isFilledBy, () => `${requestId} was told that ${lines[0]!.isbn} is short`);
  }

  onLevel(level: StockLevel, book: BookRecord | undefined): void {
    const { world, upstream } = this;
    const free = this.ledger.blocked.has(level.isbn) ? [] : this.ledger.free(levelOf(level));
    const isRight =
      level.available === free.length &&
      this.policy.grades.every(
        (grade) => (level.grades[grade] ?? 0) === free.filter((it) => it.grade === grade).length,
      );
    world.check(3, isRight, () => `${JSON.stringify(level)} is published, with ${free.length} free`);
    for (const entry of book?.backorders ?? []) {
      // Later entries wait while it gathers.
      if (entry.looks) break;
      if (entry.condition !== level.condition || !entry.warehouses.includes(level.warehouse)) continue;
      if (entry.missing === 0 || entry.avoid?.includes(level.warehouse)) continue;
      const isOfSupplier = ({ sn }: LogRow) => [null, upstream.receipts.get(sn)!.supplier].includes(entry.supplier);
      const copy = free.find((copy) => takesGrade(entry, copy) && isOfSupplier(copy));
      world.check(2, !copy, () => `${entry.requestId} waits for ${levelOf(level)}, and ${copy!.sn} is free`);
      if (free.length > 0 && entry.grades.length > 0) world.count('backorder waits for its grade');
    }
  }
}
