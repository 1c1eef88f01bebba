// Judges the events of each request against the commands that upstream has sent so far.
import type { Policy } from '../../../processors/requests/rules/context.js';
import { groupBy, sumOf } from '../../../src/collections.js';
import type { OutboundEvent } from '../../../src/contract/types.js';
import { warehousesOf, type SentLine, type SentOrder, type Upstream } from '../upstream.js';
import type { World } from '../world.js';
import { attemptOf, type Ledger } from './ledger.js';
import { leastMissing } from './matches.js';

export const UNDONE = ['cancelled', 'expired', 'rejected'];
export const FINAL = [...UNDONE, 'shipped', 'partially-shipped'];
const REFUSALS = ['command-refused', 'amend-failed', 'pause-failed'];

/** Seven retries of a request that gives way each time, and the hops between them. */
const LONGEST_MATCHING_MS = 15_000;
/** For a request that meets no rival, chooses no warehouse and gives nothing back. */
const PLAIN_MATCHING_MS = 3_000;

type Attempt = { requestId: string; attempt: number };

/** What the accepted commands of a request add up to. */
interface Terms {
  lines: SentLine[];
  warehouses: string[];
  /** Several when re-outbounds without ids differ. */
  recipients: string[];
  paused: boolean;
}

export class Stories {
  /** Each request's events, without repeats. */
  readonly events = new Map<string, OutboundEvent[]>();
  /** The end of the attempt whose rest a re-outbound is sending. */
  private readonly rests = new Map<string, OutboundEvent>();
  private readonly moved = new Set<string>();
  private readonly terms = new Map<string, Terms>();

  constructor(
    private readonly world: World,
    private readonly upstream: Upstream,
    private readonly policy: Policy,
    private readonly ledger: Ledger,
    private readonly liveOrderOf: (attempt: Attempt) => string | undefined,
  ) {}

  /** The commands from the request's own source that may be for an attempt. */
  sent(command: SentOrder['command'], { requestId, attempt }: Attempt): SentOrder[] {
    const source = this.upstream.reserves.get(requestId)?.source;
    const isFor = (sent: SentOrder) =>
      sent.everyAttempt ? (sent.attempt ?? 0) <= attempt : (sent.attempt ?? attempt) === attempt;
    return (this.upstream.commandsOf.get(requestId) as SentOrder[]).filter(
      (sent) => sent.command === command && isFor(sent) && sent.source === source,
    );
  }

  termsOf(requestId: string): Terms {
    if (!this.terms.has(requestId)) {
      const reserve = this.upstream.reserves.get(requestId)!;
      const { lines, address } = reserve;
      this.terms.set(requestId, {
        lines,
        warehouses: warehousesOf(reserve),
        recipients: [address.recipient.toLowerCase()],
        paused: false,
      });
    }
    return this.terms.get(requestId)!;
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
    this.adoptRest(event);
    if (reason === 'moved') this.moved.add(attemptOf(event));
    if (commandId !== null) this.onAnswer(event, story);
    world.count(reason === null ? type : `${type}: ${reason}`);
    const states = story.filter((other) => other.type === other.state);
    if (type === event.state) this.onState(event, states);
    if (type === 'cancel-failed' && event.state !== 'shipped' && this.isPlain(event)) this.onCancelFailed(event, story);
    if (type === 'erased') {
      world.check('erasure', FINAL.includes(event.state), () => `${requestId} was erased while ${event.state}`);
      this.termsOf(requestId).recipients = [];
    }
    story.push(event);
  }

  /** It names just the copies that went back on sale. */
  private onCancelFailed(event: OutboundEvent, story: OutboundEvent[]): void {
    // A cancel that comes after the end changes nothing.
    if (story.some(({ attempt, state }) => attempt === event.attempt && FINAL.includes(state))) return;
    const released = [...this.ledger.cancelledBy(event)].sort();
    // What it still waited for is cancelled too, also if a copy for that was on its way to it.
    const mayLack = this.upstream.reserves.get(event.requestId)!.fill === 'backorder';
    const known = mayLack ? released.filter((sn) => event.cancelledSns.includes(sn)) : released;
    const isPartly = event.reason === 'partly-cancelled';
    const isRight =
      event.cancelledSns.toSorted().join() === known.join() && (isPartly === known.length > 0 || (mayLack && isPartly));
    this.world.check(3, isRight, () => `${attemptOf(event)} gave back [${released}], and failed as ${event.reason}`);
  }

  /** The copies that have left for it. */
  private leftFor({ requestId, attempt }: Attempt): string[] {
    const parcels = this.events.get(requestId)!.filter((it) => it.type === 'parcel-shipped' && it.attempt === attempt);
    return parcels.flatMap(({ sns }) => sns);
  }

  private onAnswer(event: OutboundEvent, story: OutboundEvent[]): void {
    const { world } = this;
    const { requestId, type, commandId, version } = event;
    const sent = this.sentAs(event);
    const earlier = story.filter((other) => other.commandId === commandId);
    const isChange = ['amend', 'pause', 'resume'].includes(sent?.command);
    const changed = earlier.some(
      (other) =>
        other.type !== 'command-deferred' &&
        (isChange || REFUSALS.includes(other.type) || REFUSALS.includes(type) || other.type === type),
    );
    world.check(5, !changed, () => `command ${commandId} of ${requestId} got a second answer, ${type}`);
    if (earlier.length === 0 && sent?.ifVersion && type !== 'command-refused') {
      world.check('changes', version === sent.ifVersion + 1, () => `${commandId} of ${requestId} was stale`);
    }
    if (type === 'matching' && sent?.command === 'reoutbound' && earlier[0]) {
      const endsAll = (other: OutboundEvent) =>
        (this.sentAs(other)?.everyAttempt || this.sentAs(other)?.dropWaiting) &&
        story.find((it) => it.commandId === other.commandId) === other;
      // One that joins an ending which is under way is first named at the end, whenever it came.
      const came = (it: OutboundEvent) =>
        endsAll(it) && !REFUSALS.includes(it.type) && it.type !== 'cancelled' && it.type !== 'cancel-failed';
      const cancel = story.slice(earlier[0].version).find(came);
      world.check(6, !cancel, () => `${commandId} of ${requestId} outlived ${cancel!.commandId}`);
    }
    if (type === event.state) this.onEffect(event, story);
    if (isChange && type === event.state) this.onChanged(event, sent, story);
  }

  /** A retry under a made-up id reaches no other attempt than an earlier try did, and undoes no change since. */
  private onEffect(event: OutboundEvent, story: OutboundEvent[]): void {
    const callOf = ({ commandId }: OutboundEvent) => this.upstream.firstTries.get(commandId ?? '');
    const effects = story.filter(({ type, state }) => type === state);
    const first = effects.findLast((other) => callOf(other) && callOf(other) === callOf(event));
    if (!first) return;
    const { command, address } = this.sentAs(event);
    const opposite = command === 'pause' ? 'resume' : 'pause';
    const isHarmless =
      command === 'cancel'
        ? first.attempt === event.attempt
        : command === 'amend'
          ? !address || this.termsOf(event.requestId).recipients.includes(address.recipient.toLowerCase())
          : !effects.slice(effects.indexOf(first)).some((other) => other.command === opposite);
    this.world.check(6, isHarmless, () => `the retry ${event.commandId} of ${event.requestId} took effect again`);
  }

  private sentAs({ requestId, commandId }: OutboundEvent): SentOrder {
    const all = this.upstream.commandsOf.get(requestId);
    return all?.find((sent) => commandId !== null && sent.commandId === commandId) as SentOrder;
  }

  /** Where a new attempt may go: to the address that came last, of its re-outbound and the amends that took effect. */
  private recipientsAfter(started: OutboundEvent, { address }: SentOrder): string[] {
    const story = this.events.get(started.requestId)!;
    const { recipients } = this.termsOf(started.requestId);
    if (!address) return recipients;
    const own = address.recipient.toLowerCase();
    const arrival = ({ commandId }: OutboundEvent) =>
      story.find((it) => it.commandId === commandId)?.version ?? Infinity;
    const amends = story.filter((it) => it.type === it.state && it.command === 'amend' && this.sentAs(it).address);
    // Events do not tell when one without an id came.
    if (started.commandId === null) return amends.length > 0 ? [own, ...recipients] : [own];
    if (!amends.some((amend) => arrival(amend) > arrival(started))) return [own];
    this.world.count('amend outdates a re-outbound');
    return recipients;
  }

  private onChanged(
    event: OutboundEvent,
    { command, address, lines, holdUntil, warehouses }: SentOrder,
    story: OutboundEvent[],
  ): void {
    const { world } = this;
    const terms = this.termsOf(event.requestId);
    const recipient = address?.recipient.toLowerCase();
    world.count(`${command} accepted`);
    if (this.leftFor(event).length > 0) world.count(`${command} after a parcel has left`);
    if (command === 'pause' || (recipient && !terms.recipients.includes(recipient))) {
      const order = this.liveOrderOf(event);
      world.check('changes', !order, () => `the ${command} of ${attemptOf(event)} was accepted with ${order} open`);
    }
    if (command !== 'amend') return void (terms.paused = command === 'pause');
    // Only a request that is confirmed has parts to wait for.
    const isMoot = story.some((other) => other.attempt === event.attempt && other.state === 'pending-merge');
    world.check('changes', isMoot || (holdUntil ?? Infinity) > event.at, () => `${event.commandId} set a past hold`);

    const before = story.findLast((other) => other.attempt === event.attempt && other.lines.length > 0);
    // A part that was cancelled, or shipped short, takes copies away without announcing the lines.
    const wasCut =
      story.slice(before?.version).some(({ state }) => state === 'cancelling') ||
      this.ledger.cameShort.has(attemptOf(event));
    for (const [isbn, wanted] of groupBy(lines ?? terms.lines, (line) => line.isbn)) {
      const snsIn = (it?: OutboundEvent) => it?.lines.find((line) => line.isbn === isbn)?.sns ?? [];
      if (wasCut || warehouses || wanted.some((line) => line.sns) || this.ledger.exchangedBy(event).size > 0) continue;
      const had = snsIn(before).map((sn) => this.ledger.copies.get(sn)!);
      // A backorder may have been given others since, which do as well.
      const kept = snsIn(event).filter((sn) => before?.state === 'backordered' || snsIn(before).includes(sn));
      const keepable = sumOf(wanted, ({ quantity }) => quantity) - leastMissing(wanted, had);
      world.check('changes', kept.length >= keepable, () => `${attemptOf(event)} lost copies of ${isbn} that it kept`);
    }
    if (recipient) terms.recipients = [recipient];
    if (lines) terms.lines = lines;
    if (warehouses) terms.warehouses = warehousesOf({ warehouses });
    if (warehouses) world.count('warehouses amended');
  }

  private onState(event: OutboundEvent, states: OutboundEvent[]): void {
    const { world } = this;
    const { requestId, attempt, state, reason } = event;
    const reserve = this.upstream.reserves.get(requestId)!;
    const terms = this.termsOf(requestId);
    const last = states.at(-1);
    const became = (why: string) => () => `${attemptOf(event)} became ${state} ${why}`;

    if (state === 'matching' && last?.attempt !== attempt) {
      const follows = last
        ? [...UNDONE, 'partially-shipped'].includes(last.state) && attempt === last.attempt + 1
        : attempt === 1;
      world.check(5, follows, became(`after ${last?.state}`));
      if (attempt === 1) return;
      const asked = this.sent('reoutbound', { requestId, attempt: attempt - 1 });
      if (last.state === 'partially-shipped') this.onRest(event, last);
      const own = asked.filter(({ commandId }) => commandId === event.commandId);
      terms.warehouses = own.flatMap((sent) => (sent.warehouses ? warehousesOf(sent) : terms.warehouses));
      terms.recipients = asked.flatMap((sent) => this.recipientsAfter(event, sent));
      world.check('erasure', terms.recipients.length > 0, became('with no address'));
      return world.check(6, asked.length > 0, became('with no reoutbound for it'));
    }
    if (!last) return world.check(3, false, became('out of nowhere'));
    world.check(6, last.attempt === attempt && !FINAL.includes(last.state), became(`after ${last.state}`));
    if (state === 'matching')
      world.check(
        5,
        !this.isPlain(event) || last.state === 'backordered' || reserve.fill === 'backorder',
        became('again'),
      );
    if (reason === 'requested') world.check(6, this.sent('cancel', event).length > 0, became('with no cancel for it'));
    if (state === 'pending-merge' && !reserve.autoConfirm) {
      world.check(6, this.sent('confirm', event).length > 0, became('with no confirm for it'));
    }
    if (state === 'expired') {
      const { holdMs, backorderMs } = this.policy.businessTypes.get(reserve.businessType)!;
      const waitedIn = reason === 'backorder-deadline' ? 'backordered' : last.state;
      const since = states.find((other) => other.attempt === attempt && other.state === waitedIn)!.at;
      const asked = [reserve, ...this.sent('amend', event)].flatMap(({ holdUntil }) => holdUntil ?? []);
      const holdEnd = Math.min(last.state === 'reserved' ? since + holdMs : Infinity, ...asked);
      const earliest = reason === 'hold-expired' ? holdEnd : since + backorderMs;
      world.check(6, event.at >= earliest && !terms.paused, became('too early'));
      if (last.state === 'backordered' && reason === 'hold-expired') world.count('hold ends a backorder');
      const isLeftAlone = (['confirm', 'amend', 'pause'] as const).every((it) => this.sent(it, event).length === 0);
      const { holdUntil = Infinity, autoConfirm } = reserve;
      const isOverdue = attempt === 1 && !autoConfirm && isLeftAlone && since < holdUntil && holdUntil < earliest;
      world.check('changes', !isOverdue, became('only after its hold had ended'));
    }
    if (state === 'cancelling' || FINAL.includes(state)) terms.paused = false;
    const awaitsFlag =
      state === 'ordered' && states.some((it) => it.attempt === attempt && it.reason === 'unidentified-copy');
    const goesOn = terms.paused && !['matching', 'backordered', 'reserved'].includes(state) && !awaitsFlag;
    world.check('changes', terms.paused === Boolean(event.paused) && !goesOn, became('against its pauses'));
    if (world.calm && last.state === 'matching') {
      const takesOneRound = reserve.fill !== 'all' && terms.warehouses.length === 1 && this.isPlain(event);
      const limit = takesOneRound ? PLAIN_MATCHING_MS : LONGEST_MATCHING_MS;
      world.check(8, event.at - last.at <= limit, became(`only after ${event.at - last.at} ms`));
    }
    if (event.exchanges.some(({ by }) => by === null)) world.count('copy lost to another order');
    else if (state === 'shipped' || (state === 'reserved' && !this.wasCut(event))) this.onFilled(event, states);
    if (state === 'reserved') this.onReserved(event);
    if (FINAL.includes(state)) world.check(3, this.heldBy(event).length === 0, became('and still holds copies'));
  }

  /** The new attempt wants no more than has neither left nor was cancelled, and its command came after the end. */
  private onRest(started: OutboundEvent, end: OutboundEvent): void {
    const { world } = this;
    const story = this.events.get(started.requestId)!;
    const hasWaited = started.commandId !== null && story.some(({ commandId }) => commandId === started.commandId);
    const wasCancelled = story.some(({ attempt, type }) => attempt === end.attempt && type === 'cancel-failed');
    world.check(10, !hasWaited && !wasCancelled, () => `${attemptOf(started)} follows a cancel, or was waiting`);
    world.count('rest sent by a re-outbound');
    this.rests.set(started.requestId, end);
  }

  /** Its first lines say how the rest is shared among the grades. */
  private adoptRest(event: OutboundEvent): void {
    const end = this.rests.get(event.requestId);
    if (!end || event.lines.length === 0 || event.attempt === end.attempt) return;
    this.rests.delete(event.requestId);
    const terms = this.termsOf(event.requestId);
    const lackOf = (isbn: string) => sumOf(end.lines, (it) => (it.isbn === isbn ? it.quantity - it.sns.length : 0));
    const isRest = event.lines.every(({ isbn, quantity }) => quantity <= lackOf(isbn));
    if (event.command === 'amend') return;
    this.world.check(10, isRest, () => `${attemptOf(event)} asks for more than the rest`);
    terms.lines = event.lines.map(({ isbn, quantity }) => {
      const before = terms.lines.filter((line) => line.isbn === isbn);
      return {
        isbn,
        quantity,
        ...(before.length === 1 && before[0]!.grades && { grades: before[0]!.grades }),
        mayBeNamed: before.some(({ sns, mayBeNamed }) => sns ?? mayBeNamed),
      };
    });
  }

  /** It may have fewer copies than it asks for, or some that the log no longer describes as they were. */
  private wasCut(event: OutboundEvent): boolean {
    return this.leftFor(event).length > 0 || this.ledger.cameShort.has(attemptOf(event));
  }

  /** Nothing can have changed its copies. */
  private isPlain(attempt: Attempt): boolean {
    const isAmended =
      this.moved.has(attemptOf(attempt)) ||
      this.sent('amend', attempt).some(({ lines, warehouses }) => lines ?? warehouses);
    return this.ledger.exchangedBy(attempt).size === 0 && !isAmended && !this.ledger.cameShort.has(attemptOf(attempt));
  }

  private onReserved(event: OutboundEvent): void {
    const [held, left] = [this.heldBy(event), this.leftFor(event)];
    const told = event.lines.flatMap((line) => line.sns).filter((sn) => held.includes(sn) || !left.includes(sn));
    // Matching's news of these may be on its way.
    const isLost = (sn: string) =>
      this.ledger.exchangedBy(event).has(sn) || this.ledger.cameShort.has(`${attemptOf(event)} ${sn}`);
    const isHeld = told.every((sn) => held.includes(sn) || isLost(sn));
    // What it gives back is still held when it says so.
    const isAll = new Set(told).size === held.length || !this.isPlain(event);
    this.world.check(1, isHeld && isAll, () => `${attemptOf(event)} was told [${told}] and holds [${held}]`);
  }

  private onFilled(event: OutboundEvent, states: OutboundEvent[]): void {
    const { world, ledger } = this;
    const reserve = this.upstream.reserves.get(event.requestId)!;
    const wanted = groupBy(this.termsOf(event.requestId).lines, (line) => line.isbn);
    const hasExchanged = ledger.exchangedBy(event).size > 0;
    const queued = states.find(({ attempt, state }) => attempt === event.attempt && state === 'backordered');
    const hasWaited =
      queued && event.at >= queued.at + this.policy.businessTypes.get(reserve.businessType)!.backorderMs;
    // One that is confirmed makes do, which promise 10 judges at its end.
    const isConfirmed = reserve.autoConfirm || this.sent('confirm', event).length > 0;
    const makesDo = event.state === 'reserved' && isConfirmed && (hasExchanged || hasWaited === true);
    world.check('matching', event.lines.length === wanted.size, () => `${attemptOf(event)} has other books`);
    for (const [isbn, lines] of wanted) {
      const { sns = [], shortage, grades = [] } = event.lines.find((line) => line.isbn === isbn) ?? {};
      const quantity = sumOf(lines, (line) => line.quantity);
      const got = () => `${attemptOf(event)} got [${sns}] for ${JSON.stringify(lines)}`;
      // What the warehouse shipped in place of a copy may be any of its book.
      const isAsAsked = event.state === 'reserved' || !hasExchanged;
      const named = isAsAsked ? lines.flatMap((line) => line.sns ?? []) : [];
      const whole = sns.length === quantity && named.every((sn) => sns.includes(sn));
      const isShort = sns.length + (shortage?.missing ?? NaN) === quantity || (hasExchanged && sns.length < quantity);
      world.check('matching', whole || ((reserve.fill === 'partial' || makesDo) && isShort), got);
      if (!whole) world.count('partial fill');
      const gradeOf = (sn: string) => grades.find((it) => it.sns.includes(sn))?.grade ?? null;
      const copies = sns.map((sn) => ({ ...ledger.copies.get(sn)!, grade: gradeOf(sn) }));
      world.check('matching', !isAsAsked || leastMissing(lines, copies) === quantity - sns.length, got);
    }
    if (event.state !== 'reserved' || hasExchanged) return;
    const copies = event.lines.flatMap((line) => line.sns.map((sn) => ledger.copies.get(sn)!));
    const graded = event.lines.flatMap(({ grades }) => grades.flatMap(({ grade, sns }) => sns.map((sn) => sn + grade)));
    const isTrue = copies.every(({ sn, grade }) => !grade || graded.includes(sn + grade));
    world.check(3, isTrue, () => `${attemptOf(event)} was told other grades than its copies have`);
    const warehouses = new Set(copies.map((copy) => copy.warehouse));
    if (warehouses.size > 1) world.count('request from several warehouses');
    const isAllowed =
      warehouses.size <= (reserve.split === false ? 1 : this.termsOf(event.requestId).warehouses.length);
    world.check('matching', isAllowed, () => `${attemptOf(event)} is split over [${[...warehouses]}]`);
  }

  private heldBy({ requestId, attempt }: Attempt): string[] {
    const rows = [...this.ledger.copies.values()];
    return rows
      .filter((row) => row.status === 'held' && row.requestId === requestId && row.attempt === attempt)
      .map((row) => row.sn);
  }
}
