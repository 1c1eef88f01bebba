import type { BusinessType } from '../../../src/business-types.js';
import { groupBy, required } from '../../../src/collections.js';
import { partitionOf } from '../../../src/contract/partitioner.js';
import type { Copies, Release, Ship } from '../../../src/contract/types.js';
import { digestOf } from '../../../src/digest.js';
import type { Layout, Write } from '../../../src/engine/ports.js';
import type { Context, Outgoing } from '../../../src/engine/processor.js';
import type { Warehouses } from '../../../src/warehouses.js';
import {
  hasEnded,
  unknownRequest,
  type Compensation,
  type Notice,
  type Request,
  type RequestState,
} from '../request.js';
import { snsIn } from './copies.js';
import { eventsFor } from './events.js';
import { outcomesOf } from './outcomes.js';

/** How many entries a request keeps of its timeline, of its compensations and of its answers. */
export const HISTORY_LIMIT = 1_000;

export interface Policy {
  businessTypes: ReadonlyMap<string, BusinessType>;
  defaultWarehouse: string;
  grades: readonly string[];
  warehouses: { known: Warehouses };
}

export type NoticeFields = Partial<
  Pick<Notice, 'source' | 'command' | 'commandId' | 'reason' | 'detail' | 'exchanges' | 'sns' | 'parcel'>
>;

/**
 * One message's effect on a request. `request` is a shallow copy: rules assign its fields,
 * and replace arrays rather than change them, so the state that was passed in stays as it was.
 */
export class RequestContext {
  readonly request: Request;
  readonly now: number;
  private readonly layout: Layout;
  readonly out: Outgoing[] = [];
  readonly writes: Write[] = [];
  /** Of the command in hand, until a notice has recorded it. */
  actor: string | null = null;
  /** Of the command in hand. */
  traceparent: string | null = null;
  private unannounced: NoticeFields | null = null;

  constructor(
    before: Request,
    private readonly step: Context,
    readonly policy: Policy,
  ) {
    this.request = { ...before };
    this.now = step.now;
    this.layout = step.layout;
  }

  get warehouses(): Warehouses {
    return this.policy.warehouses.known;
  }

  /** Names the present attempt in a message. */
  get attemptRef(): { requestId: string; attempt: number } {
    return { requestId: this.request._id, attempt: this.request.attempt };
  }

  enter(state: RequestState, fields: NoticeFields = {}): void {
    const { request, unannounced } = this;
    const { announcement: last, since } = request;
    const isNew = state !== last?.state || request.attempt !== last.attempt;
    if (isNew) request.since = this.now;
    request.state = state;
    this.unannounced = null;
    const first = this.out.length;
    request.announcement = this.tell(state, { ...fields, ...unannounced });
    const event = request.traceparent && isNew && last && !hasEnded(last.state) && this.out[first];
    if (event) event.ends = { stage: last.state, since };
    if (!isNew || !hasEnded(state)) return;
    for (const value of outcomesOf(request, () => this.step.nextNumber()))
      this.out.push({ to: 'outcomes', key: request._id, value });
  }

  /** Has these fields go out with the next state that is entered, or else with the present one again. */
  announce(fields: NoticeFields): void {
    this.unannounced = { ...this.unannounced, ...fields };
  }

  finishAnnouncing(): void {
    if (this.unannounced) this.enter(this.request.state);
  }

  tell(type: Notice['type'], fields: NoticeFields): Notice {
    const { request } = this;
    const notice: Notice = {
      version: ++request.version,
      at: this.now,
      type,
      state: request.state,
      attempt: request.attempt,
      source: request.terms.source,
      command: null,
      commandId: null,
      reason: null,
      detail: null,
      ...(request.paused && { paused: request.paused }),
      ...(this.actor && { actor: this.actor }),
      ...fields,
    };
    this.actor = null;
    request.timeline = appended(request.timeline, notice);
    this.publish(notice);
    return notice;
  }

  publish(notice: Notice, inReplyTo: string | null = null): void {
    for (const value of eventsFor(this.request, notice, this.layout.eventEpoch, inReplyTo)) {
      value.traceparent = this.traceparent ?? this.request.traceparent ?? null;
      this.out.push({
        to: 'events',
        key: this.request._id,
        value,
        id: inReplyTo === null ? value.eventId : `${value.eventId}\n${inReplyTo}`,
      });
    }
  }

  /** Refuses another source's command. The request does not change, and the event is none of its story. */
  turnAway(digest: string, fields: NoticeFields): void {
    const blank = new RequestContext(unknownRequest(this.request._id, 0, this.now), this.step, this.policy);
    const notice = { ...blank.tell('command-refused', fields), version: 0 };
    const eventId = `${this.request._id}/x${digestOf([fields.source, fields.commandId, digest])}.0.1`;
    for (const event of eventsFor(blank.request, notice, 0))
      this.out.push({
        to: 'events',
        key: event.requestId,
        value: { ...event, eventId, traceparent: this.traceparent },
      });
  }

  /** Groups by the matching partition of each book. Any ISBN of a group is the key that reaches it. */
  byPartition<Item extends { isbn: string }>(items: Item[]): { key: string; items: Item[] }[] {
    const groups = groupBy(items, (item) => partitionOf(item.isbn, this.layout.partitions));
    return Array.from(groups.values(), (group) => ({ key: (group[0] as Item).isbn, items: group }));
  }

  settle(key: string, value: Release | Ship): void {
    this.request.awaitedSettlements++;
    this.out.push({ to: 'matching', key, value });
  }

  /** Has matching record what became of a part's order. */
  ship(key: string, part: number, what: Pick<Ship, 'shipments' | 'substitutes' | 'missing'> & Partial<Ship>): void {
    const { parts, startedAt } = this.request;
    const { fill, businessType, source, warehouse, condition } = this.request.terms;
    const packageId = required(parts[part]?.packageId, 'package of a part');
    const terms = { startedAt, fill, businessType, source, warehouse, condition };
    this.settle(key, {
      kind: 'Ship',
      ...this.attemptRef,
      part,
      packageId,
      final: true,
      isRefused: false,
      terms,
      ...what,
    });
  }

  giveBack(copies: Copies[], reason: string): void {
    for (const { key, items } of this.byPartition(copies.filter(({ sns }) => sns.length > 0))) {
      const sns = snsIn(items);
      this.settle(key, { kind: 'Release', ...this.attemptRef, sns, except: [], atMost: sns.length, reason });
    }
  }

  compensate(entry: Pick<Compensation, 'action' | 'cause' | 'part' | 'packageId' | 'copies'>): void {
    const { request, now } = this;
    const started: Compensation = { attempt: request.attempt, ...entry, at: now, outcome: 'pending', finishedAt: null };
    request.compensations = appended(request.compensations, started);
  }

  finishCompensations(outcome: Compensation['outcome'], which: (compensation: Compensation) => boolean): void {
    this.request.compensations = this.request.compensations.map((compensation) =>
      compensation.outcome === 'pending' && which(compensation)
        ? { ...compensation, outcome, finishedAt: this.now }
        : compensation,
    );
  }
}

export function appended<Item>(history: Item[], item: Item): Item[] {
  return [...history.slice(1 - HISTORY_LIMIT), item];
}
