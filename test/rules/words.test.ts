import { expect } from 'chai';
import fc from 'fast-check';
import { heard, stepsFor } from '../../processors/matching/rules/words.js';
import { checkPage } from '../../src/platform/answers.js';
import { routeOf } from '../../src/platform/routes.js';
import { movementsOf } from '../../src/platform/tryton/lot.js';

const BLANK = { platform: 'p', feed: 'f', warehouse: null, condition: null, grade: null };
const wordOf = (...all) => all.map((it) => ({ ...BLANK, ...it })).reduce(heard, undefined);
const operationsOf = (word, copy = {}) =>
  stepsFor({ warehouse: 'main', condition: 'good', ...copy }, 'available', word).map(({ operation }) => operation);

describe("a platform's word on a copy", () => {
  it('is the same in whatever order, and however often, its movements come', () => {
    const types = fc.constantFrom('received', 'returned', 'moved', 'regraded', 'damaged', 'written-off', 'shipped');
    const movement = fc.record({
      type: types,
      warehouse: fc.constantFrom('a', 'b'),
      grade: fc.constantFrom('x', null),
    });
    const stories = fc.array(movement, { minLength: 1 }).chain((some) => {
      const story = some.map((it, sequence) => ({ ...it, sequence }));
      return fc.tuple(fc.constant(story), fc.shuffledSubarray([...story, ...story], { minLength: 2 * story.length }));
    });
    fc.assert(
      fc.property(stories, ([story, mixed]) => void expect(wordOf(...mixed)).to.eql(wordOf(...story))),
      { seed: 1 },
    );
  });

  it('stays gone when the copy is only graded or damaged', () => {
    for (const type of ['regraded', 'damaged'])
      expect(operationsOf(wordOf({ type: 'shipped', sequence: 1 }, { type, sequence: 2, warehouse: 'main' }))).to.eql([
        'write-off',
      ]);
  });

  it('makes a defective copy good only if it says so, and the feed had marked it', () => {
    const returned = (condition) => wordOf({ type: 'returned', sequence: 1, warehouse: 'main', grade: 'x', condition });
    const marked = { condition: 'defective', byFeed: ['mark-defective'] };
    expect(operationsOf(returned('good'), marked)).to.eql(['correct']);
    expect(operationsOf(returned(null), marked)).to.eql([]);
    expect(operationsOf(returned('good'), { condition: 'defective' })).to.eql([]);
  });

  it('may be numbered with a BigInt', () => {
    const page = { cursor: '1', hasMore: false, movements: [{ sequence: 8n }] };
    expect(checkPage(page, 'movements', '0').movements).to.eql([{ sequence: 8 }]);
  });

  it('is that it has gone when Tryton scraps it from the input zone', () => {
    const [away, dock] = [{ kind: 'away' }, { kind: 'dock', warehouse: 'main' }];
    const moves = [
      [away, dock],
      [dock, away],
    ].map(([from, to], id) => ({ id, from, to, isDone: true, writtenAt: id }));
    expect(movementsOf({ writtenAt: 0, moves }, new Set([1]), false).map(({ type }) => type)).to.eql(['written-off']);
  });

  it('comes from no platform when two accounts share the address of one that was renamed', () => {
    const routes = ['default', 'former'].map((name) => ({ name, address: 'same', warehouses: [] }));
    expect(routeOf(routes, { platform: 'south', platformAddress: 'same' })).to.equal(undefined);
  });
});
