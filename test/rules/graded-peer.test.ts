import { expect } from 'chai';
import fc from 'fast-check';
import { checkChoices } from '../../bench/graded/check.js';
import { pick, RANKED } from '../../bench/graded/picking.js';
import { DEFAULT_GRADES } from '../../src/business-types.js';

const WAREHOUSES = ['north', 'south', 'east'];

describe("the benchmark's graded peer", () => {
  const stock = [
    { sn: 'a-north', isbn: 'a', warehouse: 'north', grade: 'new' },
    { sn: 'a-good', isbn: 'a', warehouse: 'south', grade: 'good' },
    { sn: 'a-new', isbn: 'a', warehouse: 'south', grade: 'new' },
    { sn: 'b-new', isbn: 'b', warehouse: 'south', grade: 'new' },
    { sn: 'b-older', isbn: 'b', warehouse: 'south', grade: 'good' },
    { sn: 'b-younger', isbn: 'b', warehouse: 'south', grade: 'good' },
  ];
  const lines = [
    { isbn: 'a', quantity: 1, grades: ['new', 'good'] },
    { isbn: 'b', quantity: 1 },
  ];
  const check = (sns: string[]) => () => checkChoices(stock, [{ requestId: 'r', warehouses: WAREHOUSES, lines, sns }]);

  it('has a check that takes only what the rules give', () => {
    expect(check(['a-new', 'b-older'])).to.not.throw();
    for (const [fault, sns] of Object.entries({
      'a needless split': ['a-north', 'b-older'],
      'the second choice of grade': ['a-good', 'b-older'],
      'a better grade than needed': ['a-new', 'b-new'],
      'a younger copy': ['a-new', 'b-younger'],
      'a false shortage': [],
    }))
      expect(check(sns), fault).to.throw('the rules give [a-new,b-older]');
  });

  it('picks what that check expects', () => {
    const isbn = fc.constantFrom('a', 'b', 'c');
    const copy = fc.record({ isbn, warehouse: fc.constantFrom(...WAREHOUSES), grade: fc.constantFrom(...RANKED) });
    const line = fc.record({
      isbn,
      quantity: fc.integer({ min: 1, max: 3 }),
      grades: fc.shuffledSubarray(DEFAULT_GRADES),
    });
    const request = fc.record({
      warehouses: fc.shuffledSubarray(WAREHOUSES, { minLength: 1 }),
      lines: fc.uniqueArray(line, { minLength: 1, selector: (it) => it.isbn }),
    });
    fc.assert(
      fc.property(fc.array(copy, { minLength: 40, maxLength: 80 }), fc.array(request), (copies, requests) => {
        const stock = copies.map((it, index) => ({ ...it, sn: `sn-${index}` }));
        const shelves = {};
        const shelfOf = (isbn, warehouse) => (shelves[`${isbn} ${warehouse}`] ??= []);
        for (const { sn, isbn, warehouse, grade } of stock)
          (shelfOf(isbn, warehouse)[RANKED.indexOf(grade)] ??= []).push(sn);
        const choices = requests.map((it) => ({
          ...it,
          requestId: 'r',
          sns: pick(it.lines, it.warehouses, shelfOf)?.flat() ?? [],
        }));
        checkChoices(stock, choices);
      }),
    );
  });
});
