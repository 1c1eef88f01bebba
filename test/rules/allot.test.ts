import { expect } from 'chai';
import fc from 'fast-check';
import { allot } from '../../src/allot.js';
import { range, sumOf } from '../../src/collections.js';
import { leastMissing } from '../simulation/oracle/matches.js';

const GRADES = ['a', 'b', 'c', 'd'];

describe('allotting', () => {
  it('leaves an earlier want its preference when a later one has a choice', () => {
    const wants = [0, 1].map(() => ({ count: 1, sources: ['a', 'b'] }));
    const shares = allot(wants, new Map(Object.entries({ a: 1, b: 1 })));
    expect(shares.map((share) => share.get('a'))).to.deep.equal([1, 0]);
  });

  it('gives as much as any allotment could, and nothing twice', () => {
    const want = fc.record({ count: fc.nat(4), sources: fc.shuffledSubarray(GRADES, { minLength: 1 }) });
    const stock = fc.tuple(...GRADES.map(() => fc.nat(4)));
    const property = fc.property(fc.array(want, { maxLength: 5 }), stock, (wants, counts) => {
      const shares = allot(wants, new Map(GRADES.map((grade, index) => [grade, counts[index]])));
      GRADES.forEach((grade, index) => expect(sumOf(shares, (it) => it.get(grade) ?? 0)).to.be.at.most(counts[index]));
      const missing = wants.map(
        ({ count, sources }, index) => count - sumOf(sources, (it) => shares[index].get(it) ?? 0),
      );
      const lines = wants.map(({ count, sources }) => ({ quantity: count, grades: sources }));
      const copies = GRADES.flatMap((grade, index) => range(counts[index]).map(() => ({ grade })));
      expect(sumOf(missing, Math.abs)).to.equal(leastMissing(lines, copies));
    });
    fc.assert(property, { seed: 1, numRuns: 1_000 });
  });
});
