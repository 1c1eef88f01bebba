import { expect } from 'chai';
import { runStep } from '../../src/engine/chain.js';

describe('a step whose rule throws', () => {
  async function failureAfter(after) {
    let outcome;
    const decide = () => Promise.reject(new Error('the rule'));
    await runStep({ draft: {}, after, decide, close: (it) => (outcome = it.catch(({ message }) => message)) }, null);
    return outcome;
  }

  it('fails for that', async () => expect(await failureAfter(Promise.resolve())).to.equal('the rule'));

  it('fails for the commit before it if that has failed, so that its partition is not stalled', async () =>
    expect(await failureAfter(Promise.reject(new Error('the commit')))).to.equal('the commit'));
});
