import { expect } from 'chai';
import { distribute } from '../../../processors/requests/rules/copies.js';
import { PURCHASE } from '../../../src/business-types.js';
import { newIsbn } from '../../support/books.js';
import { BOOK, given, inTwoPackages, MOVED, OTHER_BOOK, Story } from './given.js';

const THIRD_BOOK = newIsbn(2);
const ALL = [`${BOOK}-1`, `${BOOK}-2`, `${OTHER_BOOK}-1`];
const linesOf = (quantities) => Object.entries(quantities).map(([isbn, quantity]) => ({ isbn, quantity }));
const snsOf = (lines) => lines.flatMap(({ sns }) => sns);
const answers = (story) => story.events.map(({ type, reason }) => [type, reason].filter(Boolean).join(' '));
const HOUR = 3_600_000;
const today = () => Object.assign(new Story(), { now: Date.UTC(2030, 0, 1) });

describe('amending', () => {
  it('orders the same copies again for a new address, once the platform has cancelled', () => {
    const story = given.amending();
    expect(story.kinds).to.deep.equal(['CancelOrder']);
    expect(story.request.address.line1).to.not.equal(MOVED.line1);
    const [pack] = story.part('OrderCancelled').sent('packing');
    expect(story.kinds).to.deep.equal(['Pack']);
    expect([pack.address.line1, snsOf(pack.content.copies)]).to.deep.equal([MOVED.line1, ALL]);
    expect(story.events[0]).to.include({ command: 'amend', attempt: 1 });
    expect(snsOf(story.events[0].lines)).to.deep.equal(ALL);
  });

  it('keeps the copies of a paused backorder that had begun to send and has stopped waiting', () => {
    const story = new Story().reserve({ fill: 'backorder', shipAvailable: true, autoConfirm: true });
    story
      .matching({ short: { [OTHER_BOOK]: 'out-of-stock' } })
      .part('Packed')
      .part('Ordered');
    story.timer().matching().change('pause').part('OrderCancelled');
    story
      .change('amend', { warehouses: ['main', 'north'] })
      .matching()
      .matching();
    expect(story.state).to.equal('reserved');
    expect(snsOf(story.change('resume').sent('packing')[0].content.copies)).to.deep.equal(ALL.slice(0, 2));
  });

  it('makes no move that was planned into a warehouse which it takes away', () => {
    const story = new Story()
      .reserve({ warehouses: ['main', 'north'] })
      .matching({ offers: { [BOOK]: [2, 2], [OTHER_BOOK]: [1, 1] } })
      .matching();
    story.request = { ...story.request, moves: [{ kind: 'Move', from: ['main'], warehouses: ['north'], fills: true }] };
    story.change('amend', { warehouses: ['main'] });
    expect([story.state, story.kinds]).to.deep.equal(['reserved', []]);
  });

  it('keeps its own copy for a line of any grade, when it was also given others', () => {
    const { terms } = given.reserved().request;
    const copies = Object.entries({ own: 'good', plain: null, added: 'good' }).map(([sn, grade]) => ({
      isbn: BOOK,
      sn,
      grade,
      warehouse: 'main',
    }));
    const lines = [{ isbn: BOOK, quantity: 2, named: [], sns: [] }];
    expect(snsOf(distribute(lines, copies, terms, new Set(['added'])).lines)).to.deep.equal(['own', 'plain']);
  });

  it('of a partial fill still owes the copy that was refused while it waited for more', () => {
    const story = new Story().reserve({ fill: 'partial', autoConfirm: true }).matching().part('Packed');
    const none = { short: { [OTHER_BOOK]: 'out-of-stock' } };
    story.change('amend', { lines: linesOf({ [OTHER_BOOK]: 2 }) });
    story.part('OrderCancelled', { cause: 'platformRefused', detail: 'unknown-copy', sns: [`${OTHER_BOOK}-1`] });
    story.matching(none).matching(none).matching(none).matching(none);
    expect(story.state).to.equal('cancelled');
  });

  it('withdraws a part under the key that it was packed with', () => {
    const story = given['pending-merge']();
    const [first] = story.sent('packing');
    expect(story.change('amend', { address: MOVED }).sent('packing')[0].destinationKey).to.equal(first.destinationKey);
    const [second] = story.part('Withdrawn').sent('packing');
    expect(second.destinationKey).to.not.equal(first.destinationKey);
    expect(story.command('cancel').sent('packing')[0].destinationKey).to.equal(second.destinationKey);
  });

  it('keeps, adds and drops copies, and releases none before the added ones are certain', () => {
    const story = given.reserved().change('amend', { lines: linesOf({ [BOOK]: 1, [THIRD_BOOK]: 1 }) });
    expect(story.kinds).to.deep.equal(['Match']);
    story.matching({ count: 1 });
    expect(snsOf(story.events[0].lines)).to.deep.equal([`${BOOK}-1`, `${THIRD_BOOK}-1`]);
    expect(snsOf(story.asked)).to.have.members([`${BOOK}-2`, `${OTHER_BOOK}-1`]);
  });

  it('changes nothing, the address included, when an added book is short', () => {
    const story = given.ordered();
    const { lines, address, parts } = story.request;
    story.change('amend', { address: MOVED, lines: linesOf({ [BOOK]: 3, [THIRD_BOOK]: 1 }) });
    story.matching({ short: { [THIRD_BOOK]: 'out-of-stock' } });
    expect(answers(story)).to.deep.equal(['amend-failed out-of-stock']);
    expect(story.request).to.deep.include({ lines, address, parts, state: 'ordered' });
    expect(story.sent('dispatch')).to.deep.equal([]);
  });

  it('never says reserved while a backorder waits for what was added', () => {
    const short = { short: { [THIRD_BOOK]: 'out-of-stock' } };
    const story = new Story().reserve({ fill: 'backorder' }).matching();
    story.change('amend', { lines: linesOf({ [BOOK]: 2, [THIRD_BOOK]: 1 }) });
    const states = [1, 2, 3].flatMap(() => story.matching(short).types);
    expect(states).to.deep.equal(['matching', 'backordered']);
  });

  it('moves the end of the hold, within the limit of the business type', () => {
    const story = today().reserve().matching();
    const holdUntil = story.now + 5_000;
    expect(story.change('amend', { holdUntil }).request.dueAt).to.equal(holdUntil);
    story.change('amend', { holdUntil: story.now + PURCHASE.longestHoldMs + 1 });
    expect([answers(story), story.request.dueAt]).to.deep.equal([['command-refused hold-too-long'], holdUntil]);
  });

  it('does not take seconds for a time in 1970, which would end the hold at once', () => {
    for (const holdUntil of [3_600, today().now / 1_000])
      expect(() => given.reserved().change('amend', { holdUntil })).to.throw(/holdUntil .*milliseconds/);
  });

  it('does not let the hold run out on a confirm that waits for a dropped copy to be released', () => {
    const story = given.reserved().change('amend', { lines: linesOf({ [BOOK]: 2 }) });
    expect(story.request.dueAt).to.equal(story.now + PURCHASE.holdMs);
    expect(story.command('confirm').request).to.include({ state: 'reserved', dueAt: null });
    story.now += PURCHASE.holdMs;
    expect(story.when({ kind: 'Due', id: 'r' }).out).to.deep.equal([]);
    expect(snsOf(story.matching().sent('packing')[0].content.copies)).to.deep.equal(ALL.slice(0, 2));
  });

  it('leaves a confirmed backorder its deadline', () => {
    expect(given.backordered().command('confirm').timer().matching().state).to.equal('expired');
  });

  it('seals the package of an express request, without taking it out', () => {
    expect(given['pending-merge']().change('amend', { express: true }).kinds).to.deep.equal(['Hasten']);
    const story = new Story().reserve({ express: true, autoConfirm: true }).matching();
    expect(story.sent('packing')[0].windowMs).to.equal(0);
  });

  it('refuses a stale view, and does not let a repeat undo a later amend', () => {
    const story = given.reserved();
    const { version, address } = story.request;
    const first = { commandId: 'first', address: MOVED, ifVersion: version };
    story.change('amend', first).change('amend', { address, ifVersion: version });
    expect(answers(story)).to.deep.equal(['command-refused stale-version']);
    expect(story.events[0].detail).to.contain(`is at ${story.request.version}.`);
    story.change('amend', { address }).change('amend', first);
    expect(story.request.address).to.deep.equal(address);
  });
});

describe('the address of a re-outbound that waits', () => {
  const THIRD = { ...MOVED, line1: '3 Third Street' };
  const nextAddress = (story) => {
    const { attempt, address } = story.command('cancel').matching().request;
    expect(attempt).to.equal(2);
    return address.line1;
  };
  const waiting = () => given.reserved().command('reoutbound', 1, { address: THIRD });

  it('gives way to a later amend, also to one that restates the present address', () => {
    expect(nextAddress(waiting().change('amend', { address: MOVED }))).to.equal(MOVED.line1);
    const { address } = waiting().request;
    expect(nextAddress(waiting().change('amend', { address }))).to.equal(address.line1);
  });

  it('outlasts an amend that fails or has no address', () => {
    const failed = waiting().change('amend', { address: MOVED, lines: linesOf({ [THIRD_BOOK]: 1 }) });
    expect(nextAddress(failed.matching({ short: { [THIRD_BOOK]: 'out-of-stock' } }))).to.equal(THIRD.line1);
    expect(nextAddress(waiting().change('amend', { express: true }))).to.equal(THIRD.line1);
  });

  it('wins over an earlier amend that takes effect later', () => {
    const story = given.matching().change('amend', { address: MOVED }).command('reoutbound', 1, { address: THIRD });
    expect(story.matching().request.address).to.include(MOVED);
    expect(nextAddress(story)).to.equal(THIRD.line1);
  });

  it('gives way to a later re-outbound', () => {
    expect(nextAddress(waiting().command('reoutbound', 1, { address: MOVED }))).to.equal(MOVED.line1);
    const amended = waiting().change('amend', { address: MOVED });
    expect(nextAddress(amended.command('reoutbound', 1, { address: THIRD, commandId: 'new' }))).to.equal(THIRD.line1);
  });
});

describe('holdUntil', () => {
  const SHORT = { short: { [OTHER_BOOK]: 'out-of-stock' } };
  const START = today().now;
  const backorder = (fields = {}) =>
    today()
      .reserve({ fill: 'backorder', ...fields })
      .matching(SHORT);

  it('refuses an amend once it has passed, also if that happens while the amend waits or is matched', () => {
    const story = today().reserve().matching();
    const { dueAt } = story.request;
    expect(answers(story.change('amend', { holdUntil: START }))).to.deep.equal(['command-refused hold-passed']);
    story.change('amend', { holdUntil: START + 5, lines: linesOf({ [THIRD_BOOK]: 1 }) }).now += 5;
    expect(answers(story.matching())).to.deep.equal(['amend-failed hold-passed']);
    expect(story.request).to.include({ state: 'reserved', dueAt });

    const early = today()
      .reserve()
      .change('amend', { holdUntil: START + 5 });
    early.now += 5;
    expect(answers(early.matching())).to.deep.equal(['reserved', 'command-refused hold-passed']);
  });

  it('ends an unconfirmed backorder, whether a reserve or an amend gave it', () => {
    const holdUntil = START + HOUR;
    for (const story of [backorder({ holdUntil }), backorder().change('amend', { holdUntil })]) {
      expect(answers(story.timer().matching())).to.deep.equal(['expired hold-expired']);
      expect(story.now).to.equal(holdUntil);
    }
  });

  it('leaves a confirmed backorder all its time', () => {
    const story = backorder({ holdUntil: START + HOUR }).command('confirm');
    expect(answers(story.timer().matching())).to.deep.equal(['expired backorder-deadline']);
    expect(story.now).to.equal(START + PURCHASE.backorderMs);
  });

  it("is moved by a backorder's pause", () => {
    const story = backorder({ holdUntil: START + HOUR }).change('pause');
    story.now += 5 * HOUR;
    expect(story.change('resume').request.dueAt).to.equal(START + 6 * HOUR);
  });

  it('gives the usual hold to a reserve that is read after it, backorder or not', () => {
    const holdUntil = START - 1;
    for (const story of [backorder({ holdUntil }), today().reserve({ holdUntil }).matching()])
      expect(story.request.dueAt).to.equal(START + PURCHASE.holdMs);
  });
});

describe('an amend or a pause that comes too late', () => {
  for (const [command, fields] of [
    ['amend', { address: MOVED }],
    ['pause', {}],
  ]) {
    it(`${command}: fails when the platform refuses, and the order goes on`, () => {
      const story = given.ordered();
      const { address } = story.request;
      story.change(command, fields).part('CancelRefused', { detail: 'picking-started' });
      expect(answers(story)).to.deep.equal([`${command}-failed cancel-refused`]);
      expect(story.request).to.deep.include({ state: 'ordered', address, paused: null });
      expect(story.ship().matching().state).to.equal('shipped');
    });

    it(`${command}: fails when the platform ships first`, () => {
      const story = given.ordered().change(command, fields).ship();
      expect(answers(story)).to.deep.equal(['parcel-shipped', `${command}-failed already-shipped`]);
      expect(story.matching().state).to.equal('shipped');
    });
  }
});

describe('changing a request of which one package has left', () => {
  const halfGone = () => inTwoPackages().ship(ALL.slice(0, 2), 0).matching();
  const packed = (story) => story.sent('packing').map(({ content }) => snsOf(content.copies));

  it('adds a copy of the book that has left to the package that has not', () => {
    const story = halfGone().change('amend', { lines: linesOf({ [BOOK]: 3, [OTHER_BOOK]: 1 }) });
    expect(story.asked.flatMap(({ lines }) => lines.map(({ quantity }) => quantity))).to.deep.equal([1]);
    expect(packed(story.matching().part('OrderCancelled', {}, 1))).to.deep.equal([[`${BOOK}-3`, ALL[2]]]);
  });

  it('ends shipped when all the rest is dropped, also during a pause', () => {
    const story = halfGone().change('pause').part('OrderCancelled', {}, 1);
    expect(story.state).to.equal('reserved');
    story.change('amend', { lines: linesOf({ [BOOK]: 2 }) }).matching();
    expect(story.request).to.include({ state: 'shipped', paused: null });
  });

  it('refuses lines without the copies that have left, and recalls nothing', () => {
    const story = halfGone().change('amend', { lines: linesOf({ [BOOK]: 1, [OTHER_BOOK]: 1 }) });
    expect([answers(story), story.kinds]).to.deep.equal([['command-refused already-shipped'], []]);
  });

  it('keeps no deadline from a copy that it got again during the pause', () => {
    const story = halfGone().change('pause').part('OrderCancelled', {}, 1);
    const swaps = [{ isbn: OTHER_BOOK, sn: ALL[2], by: null, left: false }];
    story.when({ kind: 'Exchanged', requestId: 'r', attempt: 1, part: null, swaps }).matching();
    story.change('amend', { lines: linesOf({ [BOOK]: 2 }) }).matching();
    expect(story.request).to.include({ state: 'shipped', dueAt: null });
  });

  it('refuses lines without the copies that a cancel has taken back', () => {
    const story = inTwoPackages().command('cancel').part('OrderCancelled', {}, 0);
    story.part('CancelRefused', { detail: 'picking' }, 1).matching();
    story.change('amend', { lines: linesOf({ [OTHER_BOOK]: 1 }) });
    expect(answers(story)).to.deep.equal(['command-refused partly-cancelled']);
  });

  it('readdresses the one that came back when the other leaves meanwhile', () => {
    const story = inTwoPackages().change('amend', { address: MOVED }).part('OrderCancelled', {}, 1);
    story.ship(ALL.slice(0, 2), 0).matching();
    expect([packed(story), story.sent('packing')[0].address.line1]).to.deep.equal([[[ALL[2]]], MOVED.line1]);
  });
});

describe('pausing', () => {
  it('withdraws the order, keeps the copies, and orders them again on resume', () => {
    const story = given.ordered().change('pause', { reason: 'payment' }).part('OrderCancelled');
    expect(story.kinds).to.deep.equal([]);
    expect(story.events[0]).to.deep.include({ state: 'reserved', paused: { since: story.now, reason: 'payment' } });
    expect(story.request.dueAt).to.equal(null);
    expect(snsOf(story.change('resume').sent('packing')[0].content.copies)).to.deep.equal(ALL);
  });

  it('stops the clock of the hold', () => {
    const story = given.reserved();
    const { dueAt } = story.request;
    story.change('pause').now += 10 * PURCHASE.holdMs;
    expect(story.change('resume').request.dueAt).to.equal(dueAt + 10 * PURCHASE.holdMs);
  });

  it('does not add the pause so far to a hold that is moved during it', () => {
    const story = today().reserve().matching().change('pause');
    story.now += 48 * HOUR;
    const holdUntil = story.now + HOUR;
    expect(story.change('amend', { holdUntil }).change('resume').request.dueAt).to.equal(holdUntil);
  });

  it('gives a backorder back all its time, also when it is amended during the pause', () => {
    const story = given.backordered().change('pause');
    story.now += 2 * PURCHASE.backorderMs;
    story.change('amend', { lines: linesOf({ [BOOK]: 2, [OTHER_BOOK]: 2 }) });
    for (let round = 0; round < 2; round++) story.matching({ short: { [OTHER_BOOK]: 'out-of-stock' } });
    expect(story.change('resume').request).to.include({
      state: 'backordered',
      dueAt: story.now + PURCHASE.backorderMs,
    });
  });

  it('gives a whole hold to a backorder that is filled during the pause', () => {
    const story = given.backordered().change('pause');
    story.now += HOUR;
    const copies = { isbn: OTHER_BOOK, grades: [], origins: [], sns: [ALL[2]] };
    story.when({ kind: 'Allocated', requestId: 'r', attempt: 1, ...copies }).now += HOUR;
    expect(story.change('resume').request).to.include({ state: 'reserved', dueAt: story.now + PURCHASE.holdMs });
  });

  it('remembers a confirm', () => {
    expect(given.paused().command('confirm').change('resume').state).to.equal('pending-merge');
  });

  it('ends paused after pause, resume, pause, even if they wait and the resume comes again', () => {
    const resume = { commandId: 'resume' };
    const story = given.matching().change('pause').change('resume', resume).change('pause');
    expect(story.matching().change('resume', resume).request.paused).to.not.equal(null);
  });
});

describe('a cancel of every attempt', () => {
  it('ends a re-outbound that waits, which a plain cancel would start', () => {
    const end = (everyAttempt) =>
      given
        .ordered()
        .command('reoutbound', 1, { address: MOVED })
        .command('cancel', 1, { everyAttempt })
        .part('OrderCancelled')
        .matching().request;
    expect(end(true)).to.deep.include({ state: 'cancelled', attempt: 1, intents: [] });
    expect(end(false)).to.include({ state: 'matching', attempt: 2 });
  });

  it('ends the present attempt when it names the one that the waiting re-outbound would start', () => {
    const story = given.ordered().command('reoutbound').command('cancel', 2, { everyAttempt: true });
    expect(story.kinds).to.deep.equal(['CancelOrder']);
    const { request } = story.part('OrderCancelled').matching();
    expect(request).to.deep.include({ state: 'cancelled', attempt: 1, intents: [] });
  });

  it('waits for the attempt that it names when the present one is over', () => {
    const story = given.cancelled().command('cancel', 2, { everyAttempt: true }).command('reoutbound');
    expect(story.matching().request).to.include({ state: 'cancelled', attempt: 2 });
  });

  it('is not undone when the re-outbound that it ended comes again without an id', () => {
    const story = given.ordered().command('reoutbound').command('cancel', 1, { everyAttempt: true });
    story.part('OrderCancelled').matching();
    expect(answers(story.command('reoutbound'))).to.deep.equal(['command-refused command-id-needed']);
    expect(story.command('reoutbound', 1, { commandId: 'new' }).request).to.include({ attempt: 2 });
  });

  it('ends the present attempt when it names an earlier one', () => {
    const story = given.cancelled().command('reoutbound').matching().command('cancel', 1, { everyAttempt: true });
    expect(story.matching().request).to.include({ state: 'cancelled', attempt: 2 });
  });
});

describe('a cancel that drops what waits', () => {
  it('ends the attempt that it names and a re-outbound that waits, and never a later attempt', () => {
    const cancel = { dropWaiting: true, commandId: 'desk' };
    const story = given.reserved().command('reoutbound').command('cancel', 1, cancel).matching();
    expect(story.request).to.deep.include({ state: 'cancelled', attempt: 1, intents: [] });

    const later = given.cancelled().command('reoutbound').matching().command('reoutbound', 2);
    expect(answers(later.command('cancel', 1, cancel))).to.deep.equal(['command-refused stale-attempt']);
    expect([later.state, later.request.intents.length]).to.deep.equal(['reserved', 1]);
  });
});

describe('resuming', () => {
  it('does not blame the package that its own pause cancelled', () => {
    const story = given.ordered().change('pause').part('OrderCancelled').change('resume');
    expect(story.events.map(({ reason }) => reason)).to.deep.equal([null]);
  });
});

describe('cancelling every attempt', () => {
  it('drops what waits for a later attempt, also when the present one has expired', () => {
    const story = given.expired().command('reoutbound', 2);
    expect(story.request.intents).to.have.length(1);
    expect(story.change('cancel', { everyAttempt: true }).request.intents).to.deep.equal([]);
  });
});
