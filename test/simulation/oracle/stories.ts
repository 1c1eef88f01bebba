// Judges the events of each request against the commands that upstream has sent so far.
import type { Policy } from '../../../processors/requests/rules/context.js';
import type { OutboundEvent } from '../../../src/contract/types.js';
import type { SentOrder, Upstream } from '../upstream.js';
import type { World } from '../world.js';
import { attemptOf, type Ledger } from './ledger.js';

export const UNDONE = ['cancelled', 'expired', 'rejected'];
export const FINAL = [...UNDONE, 'shipped', 'partially-shipped'];

/** Seven retries of a request that gives way each time, and the hops between them. */
const LONGEST_MATCHING_MS = 15_000;
/** For a request that met no rival. */
const PLAIN_MATCHING_MS = 3_000;

type Attempt = { requestId: string; attempt: number };

export class Stories {
  /** Each request's events, without repeats. */
  readonly events = new Map<string, OutboundEvent[]>();

  constructor(
    private readonly world: World,
    private readonly upstream: Upstream,
    private readonly policy: Policy,
    private readonly ledger: Ledger,
  ) {}

  /** The commands for an attempt from the request's own source. */
  sent(command: SentOrder['command'], { requestId, attempt }: Attempt): SentOrder[] {
    const source = this.upstream.reserves.get(requestId)?.source;
    return (this.upstream.commands as SentOrder[]).filter(
      (sent) =>
        sent.requestId === requestId && sent.command === command && sent.attempt === attempt && sent.source === source,
    );
  }

  recipientsOf({ requestId, attempt }: Attempt): string[] {
    if (attempt <= 1) return [this.upstream.reserves.get(requestId)!.address.recipient.toLowerCase()];
    const before = { requestId, attempt: attempt - 1 };
    return this.sent('reoutbound', before).flatMap(
      ({ address }) => address?.recipient.toLowerCase() ?? this.recipientsOf(before),
    );
  }

  onEvent(event: OutboundEvent): void {
    const { world } = this;
    const { requestId, eventId, type, reason, commandId } = event;
    const story = this.events.get(requestId) ?? [];
    this.events.set(requestId, story);
    const first = story.find((other) => other.eventId === eventId);
    if (first) {
      const answerOf = (it: OutboundEvent) => [it.type, it.state, it.attempt, it.at, it.reason, it.commandId].join();
      return world.check(5, answerOf(first) === answerOf(event), () => `${eventId} was repeated with other content`);
    }
    world.check(3, event.version === story.length + 1, () => `${eventId} follows version ${story.length}`);
    if (commandId !== null) {
      const answers = story.filter((other) => other.commandId === commandId && other.type !== 'command-deferred');
      const changed = answers.some((other) => [other.type, type].includes('command-refused') || other.type === type);
      world.check(5, !changed, () => `command ${commandId} of ${requestId} got a second answer, ${type}`);
    }
    world.count(reason === null ? type : `${type}: ${reason}`);
    if (type === event.state)
      this.onState(
        event,
        story.filter((other) => other.type === other.state),
      );
    story.push(event);
  }

  private onState(event: OutboundEvent, states: OutboundEvent[]): void {
    const { world } = this;
    const { requestId, attempt, state, reason } = event;
    const reserve = this.upstream.reserves.get(requestId)!;
    const last = states.at(-1);
    const became = (why: string) => () => `${attemptOf(event)} became ${state} ${why}`;

    if (state === 'matching') {
      const follows = last ? UNDONE.includes(last.state) && attempt === last.attempt + 1 : attempt === 1;
      world.check(5, follows, became(`after ${last?.state}`));
      const asked = attempt === 1 || this.sent('reoutbound', { requestId, attempt: attempt - 1 }).length > 0;
      return world.check(6, asked, became('with no reoutbound for it'));
    }
    if (!last) return world.check(3, false, became('out of nowhere'));
    world.check(6, last.attempt === attempt && !FINAL.includes(last.state), became(`after ${last.state}`));
    if (reason === 'requested') world.check(6, this.sent('cancel', event).length > 0, became('with no cancel for it'));
    if (state === 'pending-merge' && !reserve.autoConfirm) {
      world.check(6, this.sent('confirm', event).length > 0, became('with no confirm for it'));
    }
    if (state === 'expired') {
      const { holdMs, backorderMs } = this.policy.businessTypes.get(reserve.businessType)!;
      world.check(6, event.at >= last.at + (last.state === 'reserved' ? holdMs : backorderMs), became('too early'));
    }
    if (world.calm && last.state === 'matching') {
      const limit = reserve.fill === 'all' ? LONGEST_MATCHING_MS : PLAIN_MATCHING_MS;
      world.check(8, event.at - last.at <= limit, became(`only after ${event.at - last.at} ms`));
    }
    if (state === 'reserved') this.onReserved(event);
    if (FINAL.includes(state)) world.check(3, this.heldBy(event).length === 0, became('and still holds copies'));
  }

  private onReserved(event: OutboundEvent): void {
    const { world } = this;
    const { fill, lines } = this.upstream.reserves.get(event.requestId)!;
    const told = event.lines.flatMap((line) => line.sns).sort();
    const held = this.heldBy(event).sort();
    world.check(1, told.join() === held.join(), () => `${attemptOf(event)} was told [${told}] and holds [${held}]`);
    for (const { isbn, quantity, sns: named = [] } of lines) {
      const { sns, shortage } = event.lines.find((line) => line.isbn === isbn)!;
      const whole = sns.length === quantity && named.every((sn) => sns.includes(sn));
      const fits = whole || (fill === 'partial' && sns.length + (shortage?.missing ?? NaN) === quantity);
      world.check('matching', fits, () => `${attemptOf(event)} got [${sns}] for ${quantity} of ${isbn}`);
      if (!whole) world.count('partial fill');
    }
  }

  private heldBy({ requestId, attempt }: Attempt): string[] {
    const rows = [...this.ledger.copies.values()];
    return rows
      .filter((row) => row.status === 'held' && row.requestId === requestId && row.attempt === attempt)
      .map((row) => row.sn);
  }
}
