import { expect } from 'chai';
import { range } from '../../src/collections.js';
import { describeFailure, simulateAll } from './batch.js';
import { simulate } from './simulate.js';
import { neverSeen } from './tally.js';

const SEEDS = 200;

describe('the simulation', () => {
  it(`keeps the promises over ${SEEDS} seeds, in which every fault and every outcome happens`, async () => {
    const { failures, counts } = await simulateAll(range(SEEDS).map((index) => index + 1));
    expect(failures.length, failures.map(describeFailure).join('\n')).to.equal(0);
    expect(neverSeen(counts)).to.deep.equal([]);
  });

  it('finds no fault in a request that has the same copy twice, as a return or a release lets it', async () => {
    const { failures, counts } = await simulateAll([56, 59]);
    expect(failures.length, failures.map(describeFailure).join('\n')).to.equal(0);
    expect(counts['same copy twice in one attempt']).to.be.at.least(2);
  });

  it('replays a seed exactly, with or without a trace and whatever ran before', async () => {
    const traced = async (seed) => {
      const lines = [];
      return { ...(await simulate(seed, (line) => lines.push(line))), lines };
    };
    const [first, other, again] = [await traced(7), await traced(8), await traced(7)];
    expect(first.lines.length).to.be.above(500);
    expect(again).to.deep.equal(first);
    expect(other.lines).not.to.deep.equal(first.lines);
    expect((await simulate(7)).counts).to.deep.equal(first.counts);
  });
});
