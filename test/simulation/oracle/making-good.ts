// Promise 10: why a confirmed attempt has ended short. It judges by the messages, and Matches judges each answer.
import { groupBy, sumOf } from '../../../src/collections.js';
import type { LogRow, Match, Matched, OrderCancelled, OutboundEvent } from '../../../src/contract/types.js';
import type { Upstream } from '../upstream.js';
import type { World } from '../world.js';
import { attemptOf, isExchange } from './ledger.js';
import { FINAL, type Stories } from './stories.js';

const ELSEWHERE = ['unknown-copy', 'ambiguous-copy', 'out-of-stock', 'unknown-warehouse', 'warehouse-closed'];

class Fate {
  /** The packages that have closed or were refused. */
  readonly failures = new Set<string>();
  readonly refusing = new Set<string>();
  isDropped = false;
  shipped = 0;
  /** By ISBN: null after a loss, and then the warehouses in which matching found too few. */
  readonly searched = new Map<string, string[] | null>();
  /** By SN, what that was when the copy was lost. */
  readonly searchedBefore = new Map<string, string[] | null>();
}

export class MakingGood {
  /** By warehouse, when it was last seen closed. */
  readonly closedUntil = new Map<string, number>();
  private readonly fates = new Map<string, Fate>();
  /** By ISBN and attempt, when matching last answered. */
  private readonly askedAt = new Map<string, number>();

  constructor(
    private readonly world: World,
    private readonly upstream: Upstream,
    private readonly stories: Stories,
  ) {}

  private fateOf(attempt: Parameters<typeof attemptOf>[0]): Fate {
    const id = attemptOf(attempt);
    return this.fates.get(id) ?? this.fates.set(id, new Fate()).get(id)!;
  }

  onRow(row: LogRow): void {
    const { movement, reason, isbn } = row;
    const isLost =
      movement === 'quarantined' || (movement === 'released' && (isExchange(row) || reason === 'platform-refused'));
    if (isLost && !row.exchangedWith) {
      const { searched, searchedBefore } = this.fateOf(row);
      searchedBefore.set(row.sn, searched.get(isbn) ?? null);
      searched.set(isbn, null);
    }
    // A copy that left has filled the place of the lost one.
    const before = movement === 'shipped' && this.fateOf(row).searchedBefore.get(row.exchangedWith!);
    if (before && !this.fateOf(row).searched.get(isbn)) this.fateOf(row).searched.set(isbn, before);
    if (movement === 'shipped') this.fateOf(row).shipped++;
    if (movement === 'released' && reason === 'copy-withdrawn') this.world.count('held copy replaced');
    if (movement !== 'reserved' || reason || this.stories.sent('amend', row).length > 0) return;
    const isCancel = (it: OutboundEvent) => it.type === 'cancel-failed' && it.attempt === row.attempt;
    const cancel = this.stories.events.get(row.requestId!)?.find(isCancel);
    this.world.check(10, !cancel, () => `${attemptOf(row)} took ${row.sn} after a cancel`);
  }

  onShipped(part: { requestId: string; attempt: number; part: number; round: number }): void {
    this.fateOf(part).failures.add(`${part.part}.${part.round}`);
  }

  /** Says whether it rules out its warehouse. */
  onOrderCancelled(message: OrderCancelled, warehouse: string): boolean {
    const fate = this.fateOf(message);
    if (message.cause === 'requested') return false;
    if (!ELSEWHERE.includes(message.detail!)) return !(fate.isDropped = true);
    fate.failures.add(`${message.part}.${message.round}`);
    if (message.sns.length === 0) fate.refusing.add(warehouse);
    return message.sns.length === 0;
  }

  onMatched(match: Match, { lines }: Matched): void {
    const { searched } = this.fateOf(match);
    const warehouses = (match.warehouses.length > 0 ? match.warehouses : [match.warehouse]).filter(
      (it) => !match.avoid.includes(it),
    );
    for (const { isbn, offers } of lines.filter(({ shortage }) => shortage ?? match.survey)) {
      const short = match.survey ? match.warehouses.filter((_, index) => offers[index] === 0) : warehouses;
      searched.set(isbn, [...(searched.get(isbn) ?? []), ...short.map((name) => name.toLowerCase())]);
      this.askedAt.set(`${isbn} ${attemptOf(match)}`, this.world.now);
    }
  }

  onEvent(event: OutboundEvent): void {
    const { world, stories } = this;
    const { requestId, attempt, type, reason, detail } = event;
    const story = stories.events.get(requestId)!.filter((it) => it.attempt === attempt);
    if (story.at(-1) !== event) return;
    const [, tries] = /^Try (\d+) of 3/.exec(detail ?? '') ?? [];
    world.check(10, Number(tries ?? 0) <= 3, () => `${attemptOf(event)} makes good once too often`);
    if (type === 'shipped' && story.some((it) => it.detail?.startsWith('Try '))) world.count('made good');
    if (type === 'parcel-shipped' && event.state === 'backordered') world.count('backorder shipped in part');
    if (reason === 'moved')
      world.count(story.some((it) => it.state === 'pending-merge') ? 'order moved' : 'copies moved');
    if (reason === 'moved' && story.at(-2)?.state === 'backordered') world.count('unsplit backorder gathered');
    if (
      type === event.state &&
      !FINAL.includes(type) &&
      ['warehouse-closed', 'blocked', 'unidentified-copy'].includes(reason!)
    )
      world.count(`held up: ${reason}`);
    if (type !== event.state || !FINAL.includes(type)) return;
    const hasLeft = story.some((it) => it.type === 'shipped' || it.type === 'partially-shipped');
    const counted = this.fateOf(event).shipped;
    world.check(10, hasLeft || counted === 0, () => `${attemptOf(event)} is ${type}, and ${counted} copies have left`);
    if (story.some((it) => it.state === 'pending-merge')) this.judgeEnd(event, story);
  }

  private judgeEnd(event: OutboundEvent, story: OutboundEvent[]): void {
    const { world, stories } = this;
    const { requestId, type, reason } = event;
    const fate = this.fateOf(event);
    const { fill, split } = this.upstream.reserves.get(requestId)!;
    const isCancelled = story.some((it) => it.reason === 'requested');
    if (isCancelled || fate.isDropped || (fill === 'backorder' && reason === 'backorder-deadline')) return;
    const { lines: wanted, warehouses } = stories.termsOf(requestId);
    for (const [isbn, lines] of groupBy(wanted, (line) => line.isbn)) {
      const countIn = (it?: OutboundEvent) => it?.lines.find((line) => line.isbn === isbn)?.sns.length ?? 0;
      // A partial fill owes what it had when it was first packed, or amended since.
      const packed = story.findIndex((it) => it.state === 'pending-merge');
      const promised = story.findLast(
        (it, at) => it.lines.length > 0 && (at < packed || (it.command === 'amend' && it.type === it.state)),
      );
      const owed = fill === 'partial' ? countIn(promised) : sumOf(lines, ({ quantity }) => quantity);
      const got = type.endsWith('shipped') ? countIn(event) : 0;
      if (got >= owed) continue;
      const it = (what: string) => () => `${attemptOf(event)} is ${type} with ${got} of ${owed} of ${isbn}, ${what}`;
      world.check(10, type !== 'shipped', it('and says nothing'));
      world.check(10, event.lines.find((line) => line.isbn === isbn)?.shortage, it('and its line has no shortage'));
      const searched = fate.searched.get(isbn);
      // Under faults, a worker may go by what it knew some seconds before.
      const since = (this.askedAt.get(`${isbn} ${attemptOf(event)}`) ?? 0) - (world.calm ? 5_000 : 30_000);
      const isExcused = (name: string) => fate.refusing.has(name) || (this.closedUntil.get(name) ?? -1) >= since;
      const isBound = split === false && type !== 'cancelled';
      const hasNoSpare =
        (isBound && (searched || event.packages.every(({ warehouse }) => fate.refusing.has(warehouse!)))) ||
        warehouses.every((name) => searched?.includes(name) || isExcused(name));
      const hasRunOut = fate.failures.size > 3 && story.some(({ detail }) => detail?.startsWith('Try 3 '));
      const isNamed = owed - got <= sumOf(lines, ({ sns = [], mayBeNamed }) => (mayBeNamed ? owed : sns.length));
      world.check(10, hasNoSpare || hasRunOut || isNamed, it(`and looked only in [${searched}]`));
      world.count(hasRunOut ? 'tries ran out' : hasNoSpare ? 'ended short with no spare' : 'named copy not replaced');
      const couldWait =
        fill === 'backorder' && !hasRunOut && !isNamed && !warehouses.some((name) => fate.refusing.has(name));
      world.check(10, !couldWait, it('and did not wait'));
    }
  }
}
