import { expect } from 'chai';
import { batched } from '../../src/batching.js';

describe('batched work', () => {
  function byHand() {
    const batches = [];
    const call = batched((items) => new Promise((resolve, reject) => batches.push({ items, resolve, reject })));
    return { batches, call };
  }

  it('starts a lone call at once, and takes those that come meanwhile together', async () => {
    const batches = [];
    const call = batched(async (items) => (batches.push([...items]), items.join('')));
    const first = call('a');
    expect(batches).to.eql([['a']]);
    expect(await Promise.all([first, call('b'), call('c')])).to.eql(['a', 'bc', 'bc']);
    await new Promise(setImmediate);
    void call('d');
    expect(batches.at(-1)).to.eql(['d']);
  });

  it('fails only the calls of the batch that failed', async () => {
    const { batches, call } = byHand();
    const results = Promise.allSettled([call('a'), call('b')]);
    batches[0].reject(new Error('away'));
    await new Promise(setImmediate);
    batches[1].resolve();
    expect((await results).map(({ status }) => status)).to.eql(['rejected', 'fulfilled']);
  });

  it('goes on past a batch that hangs', async () => {
    const call = batched(([item]) => (item === 'hangs' ? new Promise(() => {}) : Promise.resolve(item)));
    void call('hangs');
    expect(await call('next')).to.equal('next');
  });
});
