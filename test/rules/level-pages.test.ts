import { expect } from 'chai';
import { LevelPages } from '../../apps/operations/queries/level-pages.js';

describe('a level that is only published again', () => {
  const newsOf = async (level) => {
    const pages = Object.assign(new LevelPages({ names: {} }), { decode: () => [level] });
    return (await pages.newsIn([]))[0];
  };

  it('is no news to a follower that keeps up', async () => {
    expect(await newsOf({ republished: true, at: Date.now() })).to.equal(null);
  });

  it('is news once compaction may have removed the change before it', async () => {
    const at = Date.now() - 3_600_000;
    expect(await newsOf({ republished: true, at })).to.eql({ at });
  });
});
