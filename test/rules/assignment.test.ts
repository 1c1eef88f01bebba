import { expect } from 'chai';
import fc from 'fast-check';
import { range, sumOf } from '../../src/collections.js';
import { shareOut } from '../../src/kafka/assignment.js';

const claimsOf = (owned: number[][]) => owned.map((partitions, index) => ({ memberId: `m${index}`, partitions }));
const share = (count: number, owned: number[][]) =>
  shareOut(range(count), claimsOf(owned))
    .sort((one, other) => one.memberId.localeCompare(other.memberId))
    .map(({ partitions }) => partitions);

describe('sharing out partitions', () => {
  it("gives a dead member's partition to one that is at work, whether its successor comes at once or later", () => {
    const survivors = [[], [0, 1], [2]];
    const atOnce = share(4, survivors);
    expect(atOnce).to.eql([[2], [0, 1], [3]]);
    expect(share(4, [[], ...share(4, survivors.slice(1))])).to.eql(atOnce);
  });

  it('gives a newcomer the smaller share', () => {
    expect(share(4, [[], [0, 2], [1, 3]])).to.eql([[3], [0, 2], [1]]);
  });

  it('gives each to one member, evenly, whatever they claim, and then moves only what a newcomer gets', () => {
    const owned = fc.array(fc.shuffledSubarray(range(14)), { minLength: 1, maxLength: 8 });
    const property = fc.property(fc.integer({ min: 1, max: 12 }), owned, (count, owned) => {
      const shares = share(count, owned);
      const sizes = shares.map(({ length }) => length);
      expect(shares.flat()).to.have.members(range(count));
      expect(Math.max(...sizes) - Math.min(...sizes)).to.be.at.most(1);
      expect(share(count, shares)).to.eql(shares);

      const next = share(count, [...shares, []]);
      const moved = sumOf(range(next.length), (at) => next[at].filter((it) => !shares[at]?.includes(it)).length);
      expect(moved).to.equal(Math.floor(count / next.length));
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
