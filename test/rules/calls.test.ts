import { expect } from 'chai';
import { Calls } from '../../src/engine/calls.js';

describe("a task's calls", () => {
  it('name the server once one has gone unanswered for five seconds, and until it is answered', async () => {
    let now = 0;
    let answer;
    const calls = new Calls({ now: () => now });
    const sending = calls.watch('publish', () => new Promise((resolve) => (answer = resolve)));
    now = 4_999;
    expect(calls.problem).to.equal(null);
    now = 5_000;
    expect(calls.problem).to.equal('Cannot publish, waiting for Kafka: No answer within 5000 ms.');
    answer();
    await sending;
    expect(calls.problem).to.equal(null);
  });

  it('keep a failure through the next try, until that activity succeeds', async () => {
    const calls = new Calls({ now: () => 0 });
    calls.failed('decode its input', new Error('503'));
    await calls.watch('publish', async () => {});
    const retrying = calls.watch('decode its input', async () => {});
    expect(calls.problem).to.equal('Cannot decode its input, waiting for the schema registry: 503');
    await retrying;
    expect(calls.problem).to.equal(null);
  });
});
