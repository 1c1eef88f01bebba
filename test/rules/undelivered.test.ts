import { expect } from 'chai';
import { Undelivered } from '../../apps/worker/undelivered.js';
import { range } from '../../src/collections.js';

const { signal } = new AbortController();
const messagesOf = (...ids) => ids.map((id) => ({ id, key: id.replace(/\.\d+$/, '') }));

describe('what a subscriber has yet to take', () => {
  it('goes on past a message that is always refused, and keeps the cursor before it', async () => {
    const taken = [];
    const undelivered = new Undelivered(async ({ id }) =>
      id === 'bad.1' ? Promise.reject(new Error('413')) : taken.push(id),
    );
    for (const [place, ids] of [['a.1'], ['bad.1', 'b.1'], ['bad.2', 'b.2', 'c.1']].entries()) {
      undelivered.add([place], messagesOf(...ids));
      await undelivered.deliver(signal);
    }
    expect(taken).to.have.members(['a.1', 'b.1', 'b.2', 'c.1']);
    expect([undelivered.oldest, undelivered.failing.cause]).to.eql([[1], '413, for bad']);
  });

  it('makes few calls to one that is down, and reads no more when many wait', async () => {
    let calls = 0;
    const undelivered = new Undelivered(() => (calls++, Promise.reject(new Error('down'))));
    undelivered.add([], messagesOf(...range(2_000).map((number) => `${number}.1`)));
    await undelivered.deliver(signal);
    expect(calls).to.be.within(8, 16);
    expect(undelivered.isFull).to.equal(true);
  });
});
