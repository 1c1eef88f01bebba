import { createHash } from 'node:crypto';
import { expect } from 'chai';
import { LONGEST_WAIT_MS } from '../../../processors/requests/rules/acquisition.js';
import { fromStored, toStored } from '../../../processors/requests/stored.js';
import { range } from '../../../src/collections.js';
import { isbn, newIsbn } from '../../support/books.js';
import { BOOK, given, OTHER_BOOK, Story } from './given.js';

const [LOWER, HIGHER] = [BOOK, OTHER_BOOK].sort();
const THIRD_BOOK = newIsbn(2);

const contended = (isbn) => ({ short: { [isbn]: 'contended' } });
const askedFor = (story) => story.asked.flatMap((message) => message.lines?.map((line) => line.isbn) ?? message.kind);
const amended = () => given.reserved().change('amend', { lines: [{ isbn: THIRD_BOOK, quantity: 1 }] });

describe('getting copies', () => {
  it('claims copies until it knows that it keeps them', () => {
    const story = new Story().reserve();
    expect(story.asked.map(({ tentative }) => tentative)).to.deep.equal([true, true]);
    expect(
      story
        .matching()
        .sent('matching')
        .flatMap(({ isbns }) => isbns),
    ).to.deep.equal([BOOK, OTHER_BOOK]);
  });

  it('claims nothing when one answer settles it', () => {
    for (const fields of [{ fill: 'partial' }, { lines: [{ isbn: BOOK, quantity: 2 }] }]) {
      const story = new Story().reserve(fields);
      expect(story.asked.filter(({ tentative }) => tentative)).to.deep.equal([]);
      expect([story.matching().state, story.kinds]).to.deep.equal(['reserved', []]);
    }
  });

  it('keeps the lower books while it waits for a higher one', () => {
    const story = new Story().reserve().matching(contended(HIGHER));
    expect([story.asked, story.events]).to.deep.equal([[], []]);
    expect(askedFor(story.timer())).to.deep.equal([HIGHER]);
    expect(story.matching().state).to.equal('reserved');
  });

  it('gives back the higher books while it waits for a lower one, and takes them again only after winning it', () => {
    const story = new Story().reserve().matching(contended(LOWER));
    expect(askedFor(story)).to.deep.equal(['Release']);
    expect(
      story
        .matching()
        .timer()
        .asked.map(({ upTo }) => upTo),
    ).to.deep.equal([LOWER, LOWER]);
    expect(askedFor(story.matching())).to.deep.equal([HIGHER]);
    expect(story.matching().state).to.equal('reserved');
  });

  it('waits for any number of rivals, and is rejected only when the book is gone', () => {
    const story = new Story().reserve().matching(contended(HIGHER));
    for (let rival = 0; rival < 2_500; rival++) story.timer().matching(contended(HIGHER));
    expect([story.state, story.request.dueAt - story.now]).to.deep.equal(['matching', LONGEST_WAIT_MS]);
    story.timer().matching({ short: { [HIGHER]: 'out-of-stock' } });
    expect(story.matching().events[0]).to.include({ type: 'rejected', reason: 'out-of-stock' });
  });

  it('hears that a higher book is gone while it still waits for a lower one', () => {
    const story = new Story().reserve().matching(contended(LOWER)).matching().timer();
    story.matching({ short: { [LOWER]: 'contended', [HIGHER]: 'out-of-stock' } });
    expect(story.events[0]).to.include({ type: 'rejected', reason: 'out-of-stock' });
  });

  it('does not wait for one book when another is gone, and names only that one', () => {
    const story = new Story().reserve().matching({ short: { [LOWER]: 'contended', [HIGHER]: 'out-of-stock' } });
    const [{ type, lines }] = story.events;
    expect([type, lines.filter((line) => line.shortage).map((line) => line.isbn)]).to.deep.equal([
      'rejected',
      [HIGHER],
    ]);
  });

  it('waits for an unsplit order only while some warehouse could fill it', () => {
    const surveyed = (offers) =>
      new Story()
        .reserve({ warehouses: ['north', 'south'], split: false })
        .matching({ ...contended(BOOK), offers: { [BOOK]: [0, 0], [OTHER_BOOK]: offers } });
    expect(surveyed([0, 1]).request.acquisition.phase).to.equal('waiting');
    const hopeless = surveyed([0, 0]).matching({ short: { [BOOK]: 'contended', [OTHER_BOOK]: 'out-of-stock' } });
    expect(hopeless.events[0]).to.include({ type: 'rejected', reason: 'out-of-stock' });
  });

  it('an amend claims what it adds, even in one partition, and waits for rivals too', () => {
    const story = amended();
    expect(story.asked[0].tentative).to.equal(true);
    expect(story.matching(contended(THIRD_BOOK)).events).to.deep.equal([]);
    story.timer().matching();
    expect(story.events[0]).to.include({ type: 'reserved', command: 'amend' });
    expect(story.sent('matching').at(-1)).to.deep.include({ kind: 'Decided', isbns: [THIRD_BOOK] });
  });

  it('a cancel does not queue behind an amend that waits for a rival', () => {
    const story = amended().command('cancel');
    expect(story.types).to.deep.equal(['command-deferred']);
    expect(story.matching(contended(THIRD_BOOK)).types).to.deep.equal(['amend-failed', 'cancelling']);
    expect(story.matching().state).to.equal('cancelled');
  });

  it('an amend that fails gives its copies back before it withdraws its claims', () => {
    const story = given.ordered().change('amend', { lines: [{ isbn: THIRD_BOOK, quantity: 1 }] });
    expect(story.matching().kinds).to.deep.equal(['CancelOrder']);
    expect(story.part('CancelRefused', { detail: 'Picked.' }).kinds).to.deep.equal(['Release', 'Decided']);
  });

  describe('from one of several warehouses', () => {
    const unsplit = () => new Story().reserve({ warehouses: ['north', 'south'], split: false });
    const surveys = (story) => story.asked.map(({ survey }) => survey);

    it('surveys again when rivals keep every warehouse from filling it', () => {
      const story = unsplit().matching({ ...contended(BOOK), offers: { [BOOK]: [1, 0], [OTHER_BOOK]: [1, 1] } });
      expect([story.asked, surveys(story.timer())]).to.deep.equal([[], [true, true]]);
    });

    it('surveys a large request a thousand lines at a time', () => {
      const lines = range(2_500).map((number) => ({ isbn: isbn(number), quantity: 1 }));
      const offers = Object.fromEntries(lines.map((line) => [line.isbn, [0, 1]]));
      const story = new Story().reserve({ warehouses: ['north', 'south'], lines });
      const sizes = [askedFor(story), ...range(3).map(() => askedFor(story.matching({ offers })))];
      expect(sizes.map(({ length }) => length)).to.deep.equal([1_000, 1_000, 500, 2_500]);
      expect([story.request.acquisition.route[0], story.matching().state]).to.deep.equal(['south', 'reserved']);
    });

    it('gives all back and surveys again when a rival was quicker', () => {
      const story = unsplit().matching({ offers: { [BOOK]: [2, 2], [OTHER_BOOK]: [1, 1] } });
      expect(askedFor(story.matching({ short: { [BOOK]: 'out-of-stock' } }))).to.deep.equal(['Release']);
      expect(surveys(story.matching().timer())).to.deep.equal([true, true]);
      story.matching({ offers: { [BOOK]: [0, 2], [OTHER_BOOK]: [1, 1] } });
      expect(story.asked.map(({ warehouses }) => warehouses)).to.deep.equal([['south'], ['south']]);
      expect(story.matching().state).to.equal('reserved');
    });
  });
});

describe('a stored request', () => {
  it('fits in a document when it lists the most copies several times, with the longest SNs', () => {
    const sns = range(100_000).map((number) => createHash('sha256').update(`${number}`).digest('hex'));
    const { request } = given.reserved();
    const line = { ...request.lines[0], sns, named: sns, origins: [{ warehouse: 'main', grade: 'good', sns }] };
    const large = { ...request, lines: [line] };
    expect(toStored(large).body.length).to.be.below(8_000_000);
    expect(JSON.stringify(fromStored(toStored(large)).lines)).to.equal(JSON.stringify(large.lines));
  });

  for (const [name, make] of Object.entries({ ...given, acquiring: amended }).slice(1)) {
    it(`reads back whole when ${name}`, () => {
      const { request } = make();
      expect(fromStored(toStored(request))).to.deep.equal(request);
    });
  }
});
