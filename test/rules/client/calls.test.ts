import { expect } from 'chai';
import { Calls } from '../../../src/client/calls.js';

describe('a call of the client', () => {
  it('does not promise that a send which timed out has arrived', async () => {
    const error = await new Calls(1).run(() => new Promise(() => {})).catch((error) => error);
    expect(error.reason).to.equal('timeout');
    expect(error.message).to.include('may still take effect; send it again');
  });
});
