// Drives the rules of one request by hand, playing matching, packing and dispatch.
import { decide } from '../../../processors/requests/rules/decide.js';
import { DEFAULT_GRADES, PURCHASE } from '../../../src/business-types.js';
import { parseCommand } from '../../../src/input/command.js';
import { newWarehouse, Warehouses } from '../../../src/warehouses.js';
import { newIsbn, reserve } from '../../support/books.js';

export const [BOOK, OTHER_BOOK] = [newIsbn(0), newIsbn(1)];
export const RESERVE = reserve('r', { [BOOK]: 2, [OTHER_BOOK]: 1 });

export const MOVED = { ...RESERVE.address, line1: '2 Other Street' };

const policy = {
  defaultWarehouse: 'main',
  grades: DEFAULT_GRADES,
  warehouses: { known: new Warehouses(['north', 'south', 'east', 'west'].map(newWarehouse), 'main') },
  businessTypes: new Map([
    ['purchase', PURCHASE],
    ['small', { ...PURCHASE, packageSize: 2 }],
  ]),
};
const layout = { epoch: 1, eventEpoch: 1, partitions: 4, token: 't' };

function frozen(value) {
  if (value && typeof value === 'object' && !Object.isFrozen(value))
    Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

export class Story {
  request = null;
  now = 1_000;
  /** What the last message caused. */
  out = [];
  writes = [];
  private unanswered = [];

  /** The state is frozen, so a rule that changes it in place fails. */
  when(message) {
    const {
      state: request,
      out,
      writes,
    } = decide(this.request, message, { now: this.now, partition: 0, layout, nextNumber: () => 1 }, policy);
    this.request = frozen(request);
    this.out = out;
    this.writes = writes;
    this.unanswered.push(...this.asked);
    return this;
  }

  sent(to) {
    return this.out.filter((outgoing) => outgoing.to === to).map((outgoing) => outgoing.value);
  }

  /** The messages that matching answers. */
  get asked() {
    return this.sent('matching').filter(({ kind }) => kind !== 'Decided');
  }

  get events() {
    return this.sent('events');
  }

  get types() {
    return this.events.map((event) => event.type);
  }

  get state() {
    return this.request?.state ?? 'unknown';
  }

  reserve(fields = {}) {
    return this.when(parseCommand({ ...RESERVE, ...fields }));
  }

  command(command, attempt = 1, fields = {}) {
    return this.when(parseCommand({ command, requestId: 'r', attempt, ...fields }));
  }

  /** An amend, a pause or a resume, under a new id. */
  change(command, fields = {}) {
    return this.command(command, null, { commandId: `${command} ${this.request.version}`, ...fields });
  }

  get kinds() {
    return this.out.filter(({ to }) => to !== 'events' && to !== 'outcomes').map(({ value }) => value.kind);
  }

  /** Answers what matching was asked, or its first so many messages. `short` and `offers` go by ISBN. */
  matching({ short = {}, offers = {}, count = Infinity } = {}) {
    const out = [];
    for (const { kind, attempt, lines, survey, upTo, part = null, missing = [], final } of this.unanswered.splice(
      0,
      count,
    )) {
      const ref = { requestId: 'r', attempt };
      if (kind === 'Match')
        this.when({
          kind: 'Matched',
          ...ref,
          lines: lines.map((line) => ({
            ...matched(line, short[line.isbn], this.highest(line.isbn)),
            ...((survey || line.isbn > (upTo ?? line.isbn)) && { sns: [], offers: offers[line.isbn] }),
          })),
        });
      else this.when({ kind: 'Settled', ...ref, released: 0, part, missing: final ? missing : [], flags: [] });
      out.push(...this.out);
    }
    this.out = out;
    return this;
  }

  /** Copies that are matched later get higher numbers than those that it has. */
  private highest(isbn) {
    const sns = this.request.lines
      .concat(this.request.acquisition?.lines ?? [])
      .filter((line) => line.isbn === isbn)
      .flatMap((line) => line.sns);
    return Math.max(0, ...sns.map((sn) => Number(sn.split('-').at(-1)) || 0));
  }

  /** News from packing or dispatch about the present round of a part. */
  part(kind, fields = {}, part = 0) {
    const { attempt, parts } = this.request;
    const defaults = {
      packageId: `P${part}`,
      orderId: `O${part}`,
      detail: null,
      cause: 'requested',
      final: true,
      copies: [],
      sns: [],
      flags: [],
      obstacles: [],
    };
    return this.when({ kind, requestId: 'r', attempt, part, round: parts[part].round, ...defaults, ...fields });
  }

  ship(sns = [`${BOOK}-1`, `${BOOK}-2`, `${OTHER_BOOK}-1`], part = 0) {
    return this.part('OrderShipped', { shipments: [{ trackingNumber: 'T', carrier: null, sns }] }, part);
  }

  timer() {
    this.now = this.request.dueAt;
    return this.when({ kind: 'Due', id: 'r' });
  }
}

function matched({ isbn, quantity, grades }, reason, from = 0) {
  const line = { isbn, grades, origins: [], sns: [], shortage: null };
  if (reason) return { ...line, shortage: { reason, missing: quantity, refusedSns: [] } };
  return { ...line, sns: Array.from({ length: quantity }, (_, index) => `${isbn}-${from + index + 1}`) };
}

const SHORT = { short: { [OTHER_BOOK]: 'out-of-stock' } };

/** A request in each state, at attempt 1, and in two conditions that have no state of their own. */
export const given = {
  unknown: () => new Story(),
  matching: () => new Story().reserve().matching({ count: 1 }),
  backordered: () => new Story().reserve({ fill: 'backorder' }).matching(SHORT),
  reserved: () => new Story().reserve().matching(),
  'pending-merge': () => given.reserved().command('confirm', 1, { commandId: 'first' }),
  packed: () => given['pending-merge']().part('Packed'),
  ordered: () => given.packed().part('Ordered'),
  cancelling: () => given.ordered().command('cancel', 1, { commandId: 'first cancel' }),
  shipped: () => given.ordered().ship().matching(),
  'partially-shipped': () =>
    given
      .ordered()
      .ship([`${BOOK}-1`])
      .matching()
      .matching({ short: { [BOOK]: 'out-of-stock', [OTHER_BOOK]: 'out-of-stock' } }),
  cancelled: () => given.reserved().command('cancel', 1, { commandId: 'first cancel' }).matching(),
  expired: () => given.reserved().timer().matching(),
  rejected: () => new Story().reserve().matching(SHORT).matching(),
  paused: () => given.reserved().change('pause'),
  amending: () => given.ordered().change('amend', { address: MOVED }),
};

/** Three copies in two packages, both ordered. The second has the copy of the other book. */
export function inTwoPackages() {
  const story = new Story().reserve({ businessType: 'small', autoConfirm: true }).matching();
  for (const part of [0, 1]) story.part('Packed', {}, part).part('Ordered', {}, part);
  return story;
}
