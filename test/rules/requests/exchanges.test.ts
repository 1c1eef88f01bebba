import { expect } from 'chai';
import { BOOK, given, OTHER_BOOK, Story } from './given.js';

const [FIRST, SECOND, OTHER] = [`${BOOK}-1`, `${BOOK}-2`, `${OTHER_BOOK}-1`];
const told = (story) => story.events.at(-1).lines.flatMap(({ sns }) => sns);

/** Matching's news that a copy of the request has left: in its own order if `left`, or else in another. */
function exchanged(story, sn, by, { left = false, grade = null, part = 0 } = {}) {
  const swap = { isbn: BOOK, sn, by: by && { sn: by, warehouse: 'main', grade, supplier: null }, left };
  return story.when({
    kind: 'Exchanged',
    requestId: 'r',
    attempt: 1,
    part: left ? part : null,
    swaps: [swap],
    reason: 'substituted',
  });
}

const graded = (fields = {}) =>
  new Story().reserve({ lines: [{ isbn: BOOK, quantity: 1, grades: ['new'] }], ...fields }).matching();

describe('a request whose copy was exchanged', () => {
  const GONE = { short: { [BOOK]: 'out-of-stock' } };

  it('ships what it has when an amend loses a copy while its order is withdrawn', () => {
    const lines = [
      { isbn: BOOK, quantity: 3 },
      { isbn: OTHER_BOOK, quantity: 1 },
    ];
    const story = given.ordered().change('amend', { lines }).matching();
    exchanged(story, `${BOOK}-3`, null).part('OrderCancelled').matching(GONE).matching();
    expect(story.state).to.equal('pending-merge');
  });

  it('expires when it loses its last copy after the deadline of its backorder', () => {
    const fields = { fill: 'backorder', shipAvailable: true, autoConfirm: true };
    const story = new Story().reserve({
      ...fields,
      lines: [
        { isbn: BOOK, quantity: 1 },
        { isbn: OTHER_BOOK, quantity: 1 },
      ],
    });
    story
      .matching({ short: { [OTHER_BOOK]: 'out-of-stock' } })
      .timer()
      .matching();
    exchanged(story, FIRST, null).part('Withdrawn').matching().matching();
    expect(story.request.announcement).to.include({ type: 'expired', reason: 'backorder-deadline' });
  });

  it('keeps its claims while it asks for a named copy that it lost in its first match', () => {
    const lines = [
      { isbn: BOOK, sns: [FIRST] },
      { isbn: OTHER_BOOK, quantity: 1 },
    ];
    const story = new Story().reserve({ fill: 'backorder', lines }).matching({ count: 1 });
    expect(exchanged(story, FIRST, null).matching().kinds).to.eql(['Match']);
  });

  it('ships whole when two of its own orders swap a named copy', () => {
    const lines = [{ isbn: BOOK, quantity: 3, sns: [`${BOOK}-1`] }];
    const story = new Story().reserve({ lines, businessType: 'small', autoConfirm: true }).matching();
    for (const part of [0, 1]) story.part('Packed', {}, part).part('Ordered', {}, part);
    const [named, second, third] = [1, 2, 3].map((number) => `${BOOK}-${number}`);
    const swap = (sn, by, left) => ({ isbn: BOOK, sn, by: { sn: by, warehouse: 'main', grade: null }, left });
    const news = { kind: 'Exchanged', requestId: 'r', attempt: 1 };
    story.ship([named], 1).when({ ...news, part: 1, swaps: [swap(third, named, true), swap(named, third, false)] });
    story.when({ kind: 'Settled', requestId: 'r', attempt: 1, part: 1, missing: [], flags: [] });
    story.ship([second, third], 0).when({ ...news, part: 0, swaps: [swap(named, third, true)] });
    expect(story.request.lines[0].sns).to.have.members([named, second, third]);
    expect(story.request.parts.flatMap(({ lost }) => lost)).to.deep.equal([]);
  });

  it('is shipped with the copy that left', () => {
    const story = exchanged(given.ordered().ship(['X', SECOND, OTHER]), FIRST, 'X', { left: true });
    expect(story.events[0].exchanges).to.deep.equal([{ isbn: BOOK, sn: FIRST, by: 'X' }]);
    expect([story.matching().state, told(story)]).to.deep.equal(['shipped', ['X', SECOND, OTHER]]);
  });

  it('counts the copy that left for a place which has lost two in turn meanwhile', () => {
    const story = given.ordered().ship(['X', SECOND, OTHER]);
    exchanged(exchanged(story, FIRST, 'Y'), 'Y', null);
    exchanged(story, FIRST, 'X', { left: true }).matching();
    expect([story.state, told(story)]).to.deep.equal(['shipped', [SECOND, 'X', OTHER]]);
  });

  it('keeps the copy that stayed, and announces its state again', () => {
    const story = exchanged(given.reserved(), FIRST, 'X');
    expect([story.types, told(story), story.kinds]).to.deep.equal([['reserved'], ['X', SECOND, OTHER], []]);
  });

  it('cancels an order that names the copy, and orders again', () => {
    const story = exchanged(given.ordered(), FIRST, 'X');
    expect(story.kinds).to.deep.equal(['CancelOrder']);
    expect(story.part('OrderCancelled').sent('packing')[0].content.copies[0].sns).to.deep.equal(['X', SECOND]);
  });

  it('gives back a copy of a grade that it did not ask for, and is matched again', () => {
    const story = exchanged(graded(), FIRST, 'X', { grade: 'good' });
    expect([story.state, story.sent('matching')[0].sns]).to.deep.equal(['matching', ['X']]);
    expect(story.matching().sent('matching')[0].lines).to.deep.equal([
      { isbn: BOOK, quantity: 1, grades: ['new'], sns: [] },
    ]);
  });

  it('has its order flagged when another grade has left for it', () => {
    const story = graded({ autoConfirm: true }).part('Packed').part('Ordered').ship(['X']);
    exchanged(story, FIRST, 'X', { left: true, grade: 'good' });
    expect(story.sent('dispatch')[0]).to.deep.include({ reason: 'other-grade', sns: ['X'] });
  });

  it('shows a copy that one package missed and another shipped', () => {
    const lines = [{ isbn: BOOK, quantity: 3 }];
    const story = new Story().reserve({ lines, businessType: 'small', autoConfirm: true }).matching();
    for (const part of [0, 1]) story.part('Packed', {}, part).part('Ordered', {}, part);
    story
      .ship([FIRST])
      .matching()
      .matching({ short: { [BOOK]: 'out-of-stock' } })
      .ship([SECOND], 1);
    exchanged(story, `${BOOK}-3`, SECOND, { left: true });
    story.when({ kind: 'Settled', requestId: 'r', attempt: 1, released: 0, part: 1, missing: [], flags: [] });
    expect([story.state, told(story)]).to.deep.equal(['partially-shipped', [FIRST, SECOND]]);
  });

  it('takes no other copy in the place of a named one that it has lost, when its queue and its question both give one', () => {
    const lines = [{ isbn: BOOK, quantity: 2, sns: [FIRST] }];
    const story = new Story().reserve({ lines, fill: 'backorder', autoConfirm: true });
    const ref = { requestId: 'r', attempt: 1 };
    const shortage = { reason: 'out-of-stock', missing: 1, refusedSns: [] };
    story.when({ kind: 'Matched', ...ref, lines: [{ isbn: BOOK, grades: [], origins: [], sns: [FIRST], shortage }] });
    exchanged(story, FIRST, null).when({
      kind: 'Allocated',
      ...ref,
      isbn: BOOK,
      grades: [],
      origins: [],
      sns: ['queued'],
    });
    story.when({
      kind: 'Matched',
      ...ref,
      lines: [{ isbn: BOOK, grades: [], origins: [], sns: ['asked'], shortage: null }],
    });
    expect([story.request.lines[0].sns, story.asked[0].sns]).to.deep.equal([['queued'], ['asked']]);
  });

  it('is still rejected for a named copy, when it loses another before it was told of any', () => {
    const lines = [
      { isbn: BOOK, quantity: 2 },
      { isbn: OTHER_BOOK, quantity: 1, sns: [OTHER] },
    ];
    const short = { [OTHER_BOOK]: 'sn-unavailable' };
    const story = new Story().reserve({ lines, fill: 'backorder', autoConfirm: true }).matching({ count: 1 });
    exchanged(story, FIRST, null).matching({ short });
    exchanged(story, SECOND, null).matching().matching().matching();
    expect(story.state).to.equal('rejected');
  });

  it('ends when one order comes short of a book that its other, cancelled order had lost', () => {
    const lines = [{ isbn: BOOK, quantity: 3 }];
    const story = new Story().reserve({ lines, businessType: 'small', autoConfirm: true }).matching();
    for (const part of [0, 1]) story.part('Packed', {}, part).part('Ordered', {}, part);
    exchanged(story.command('cancel'), `${BOOK}-3`, null)
      .part('OrderCancelled', {}, 1)
      .part('CancelRefused', { detail: 'already-picking' })
      .matching();
    expect(story.ship([FIRST]).matching().state).to.equal('partially-shipped');
  });
});
