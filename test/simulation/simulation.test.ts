import { expect } from 'chai';
import { range } from '../../src/collections.js';
import { describeFailure, simulateAll } from './batch.js';
import { simulate } from './simulate.js';
import { addCounts, neverSeen } from './tally.js';

const [BATCH, SEEDS, MOST_SEEDS] = [10, 100, 600];

describe('the simulation', () => {
  it(`keeps the promises over ${SEEDS} seeds, and over more until every fault and every outcome has happened`, async () => {
    const counts = {};
    for (let from = 1; from <= SEEDS || (neverSeen(counts).length > 0 && from <= MOST_SEEDS); from += BATCH) {
      const summary = await simulateAll(range(BATCH).map((index) => from + index));
      expect(summary.failures.length, summary.failures.map(describeFailure).join('\n')).to.equal(0);
      addCounts(counts, summary.counts);
    }
    expect(neverSeen(counts)).to.deep.equal([]);
  }).timeout(600_000);

  it('finds no fault in a request that has the same copy twice, as a return or a release lets it', async () => {
    const { failures, counts } = await simulateAll([206]);
    expect(failures.length, failures.map(describeFailure).join('\n')).to.equal(0);
    expect(counts['same copy twice in one attempt']).to.be.at.least(1);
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
