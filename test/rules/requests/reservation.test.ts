import { expect } from 'chai';
import { PURCHASE } from '../../../src/business-types.js';
import { range } from '../../../src/collections.js';
import { Codec } from '../../../src/contract/codec.js';
import { LIMITS } from '../../../src/contract/limits.js';
import { isbn } from '../../support/books.js';
import { BOOK, OTHER_BOOK, given, RESERVE, Story } from './given.js';

const short = (reason) => ({ short: { [OTHER_BOOK]: reason } });
const askedFor = (story) => story.asked.flatMap((message) => message.lines?.map((line) => line.isbn) ?? message.kind);

describe('reserving', () => {
  it('asks each partition for its lines, and is reserved when all have answered', () => {
    const story = new Story().reserve({ source: 'shop', metadata: { order: '7' } });
    expect(askedFor(story)).to.deep.equal([BOOK, OTHER_BOOK]);
    expect(story.matching({ count: 1 }).out).to.deep.equal([]);
    const [event] = story.matching().events;
    expect(event).to.deep.include({
      type: 'reserved',
      source: 'shop',
      metadata: { order: '7' },
      attempt: 1,
      version: 2,
    });
    expect(event.lines.map((line) => line.sns.length)).to.deep.equal([2, 1]);
  });

  it('takes a reserve for a repeat whatever the order of its lines', () => {
    const story = given.reserved();
    const { request } = story;
    story.reserve({ lines: RESERVE.lines.toReversed() });
    expect(story.request).to.equal(request);
  });

  it('fill all: gives back what it took before it is rejected, and says which line was short', () => {
    const story = new Story().reserve().matching(short('out-of-stock'));
    expect(story.out.map(({ key, value }) => [key, value.kind])).to.deep.equal([
      [BOOK, 'Release'],
      [BOOK, 'Decided'],
      [OTHER_BOOK, 'Decided'],
    ]);
    const [event] = story.matching().events;
    expect(event).to.include({ type: 'rejected', reason: 'out-of-stock' });
    expect(event.lines.map((line) => [line.sns, line.shortage?.missing])).to.deep.equal([
      [[], undefined],
      [[], 1],
    ]);
    expect(story.request.compensations[0]).to.include({
      action: 'release-copies',
      cause: 'out-of-stock',
      outcome: 'done',
    });
  });

  it('fill partial: keeps what there is, and is rejected only when there is nothing', () => {
    expect(new Story().reserve({ fill: 'partial' }).matching(short('out-of-stock')).state).to.equal('reserved');
    const nothing = { short: { [BOOK]: 'out-of-stock', [OTHER_BOOK]: 'out-of-stock' } };
    expect(new Story().reserve({ fill: 'partial' }).matching(nothing).state).to.equal('rejected');
  });

  it('a backorder is reserved when its last copy arrives', () => {
    const story = given
      .backordered()
      .when({ kind: 'Allocated', requestId: 'r', attempt: 1, isbn: OTHER_BOOK, sns: ['late'], origins: [] });
    expect(story.events[0].type).to.equal('reserved');
    expect(story.events[0].lines[1]).to.deep.include({ sns: ['late'], shortage: null });
  });

  it('a backorder leaves every queue and releases its copies at its deadline', () => {
    const story = given.backordered();
    expect(story.request.dueAt).to.equal(story.now + PURCHASE.backorderMs);
    expect(askedFor(story.timer())).to.deep.equal(['Release', 'Release']);
    expect(story.matching().events[0]).to.include({ type: 'expired', reason: 'backorder-deadline' });
  });

  it('a confirm just before the expiry wins, and the timer then does nothing', () => {
    const story = given.reserved();
    story.now += PURCHASE.holdMs;
    story.command('confirm').when({ kind: 'Due', id: 'r' });
    expect([story.state, story.out]).to.deep.equal(['pending-merge', []]);
  });

  it('a confirm just after the expiry is refused, even before the copies are back', () => {
    const story = given.reserved().timer().command('confirm');
    expect(story.events[0]).to.include({ type: 'command-refused', reason: 'attempt-ended' });
    expect(story.matching().events[0]).to.include({ type: 'expired', reason: 'hold-expired' });
  });

  for (const [reason, fields] of Object.entries({
    'unknown-business-type': { businessType: 'Purchase' },
    'supplier-not-allowed': { supplier: 'Example Press' },
    'too-many-packages': { businessType: 'small', lines: [{ isbn: BOOK, quantity: 2_001 }] },
  })) {
    it(`refuses a reserve with ${reason}, and leaves its id free`, () => {
      const story = new Story().reserve(fields);
      expect(story.events[0]).to.include({ type: 'command-refused', reason, state: 'unknown' });
      expect(story.reserve().state).to.equal('matching');
    });
  }

  it('lists 50,000 of the longest SNs in numbered parts that each fit a Kafka record', () => {
    const lines = range(LIMITS.linesPerRequest).map((number) => ({
      isbn: isbn(number),
      quantity: number ? 1 : 45_001,
    }));
    const story = new Story().reserve({ lines });
    const all = [];
    for (const match of story.sent('matching')) {
      const matched = match.lines.map(({ isbn, quantity }) => {
        return {
          isbn,
          origins: [],
          shortage: null,
          sns: range(quantity).map((index) => `${isbn}-${index}`.padEnd(LIMITS.snBytes, 'x')),
        };
      });
      all.push(...matched.flatMap((line) => line.sns));
      story.when({ kind: 'Matched', requestId: 'r', attempt: 1, lines: matched });
    }
    const { events } = story;
    const codec = new Codec({ events: 1 }, null);
    expect(events.length).to.be.above(1);
    expect(events.map(({ part, parts }) => [part, parts])).to.deep.equal(
      events.map((_, index) => [index + 1, events.length]),
    );
    expect(new Set(events.map((event) => event.eventId)).size).to.equal(events.length);
    expect(Math.max(...events.map((event) => codec.encode('events', event).length))).to.be.below(500_000);
    expect(events.flatMap((event) => event.lines.flatMap((line) => line.sns)).sort()).to.deep.equal(all.sort());
  });
});
