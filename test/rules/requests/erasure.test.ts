import { expect } from 'chai';
import { given, MOVED, RESERVE, Story } from './given.js';

const answers = (story) => story.events.map(({ type, reason }) => [type, reason].filter(Boolean).join(' '));
const erase = (story, fields = {}) => story.command('erase', null, fields);
const traces = (story) => JSON.stringify(story.request).match(/Example Reader|Street|555 0100|side door/g) ?? [];

describe('erasing', () => {
  for (const state of Object.keys(given)) {
    const isOver = ['shipped', 'partially-shipped', 'cancelled', 'expired', 'rejected'].includes(state);
    it(`${isOver ? 'is done' : 'is refused'} when the request is ${state}`, () => {
      const story = erase(given[state]());
      const refusal = `command-refused ${state === 'unknown' ? 'unknown-request' : 'not-finished'}`;
      expect(answers(story)).to.deep.equal([isOver ? 'erased' : refusal]);
      expect(traces(story).length === 0).to.equal(isOver || state === 'unknown');
    });
  }

  it('takes the phone, the note and all text that may quote them, and reaches the packages of every attempt', () => {
    const story = new Story().reserve({
      autoConfirm: true,
      address: { ...RESERVE.address, phone: '555 0100' },
      shipping: { carrier: 'post', note: 'side door' },
    });
    story.matching().part('Packed', { packageId: 'first' });
    story.part('OrderCancelled', { cause: 'platformRefused', detail: 'No 1 Example Street' }).matching();
    story.command('reoutbound', 1, { address: MOVED }).matching().part('Packed', { packageId: 'second' });
    story.change('pause', { reason: 'Example Reader called' }).part('OrderCancelled');
    story.command('cancel', 2, { reason: 'Example Reader asked' }).matching();
    story.command('reoutbound', 3, { address: MOVED });
    expect(answers(erase(story))).to.deep.equal(['command-refused attempt-ended', 'erased']);
    expect(traces(story)).to.deep.equal([]);
    expect(story.request.shipping).to.include({ carrier: 'post' });
    expect(story.sent('dispatch').map(({ packageId }) => packageId)).to.deep.equal(['first', 'second']);
  });

  it('lets no repeat ship or bring the address back', () => {
    const story = given.cancelled().command('reoutbound', 1, { address: MOVED }).matching();
    erase(story.command('cancel', 2).matching());
    story.reserve().command('reoutbound', 1, { address: MOVED });
    expect([story.state, traces(story)]).to.deep.equal(['cancelled', []]);
  });

  it('empties a dead letter that comes afterwards', () => {
    const invalid = { kind: 'InvalidCommand', requestId: 'r', commandId: null, source: null, digest: 'd', detail: '' };
    expect(given.cancelled().when(invalid).writes).to.deep.equal([]);
    expect(erase(given.cancelled()).when(invalid).writes[0]).to.deep.include({
      collection: 'deadLetters',
      tags: ['d'],
    });
  });

  it('needs an address for a re-outbound, which an old erase leaves alone and a new one takes', () => {
    const story = erase(erase(given.cancelled(), { commandId: 'old' }));
    expect(answers(story.command('reoutbound'))).to.deep.equal(['command-refused address-erased']);
    story.command('reoutbound', 1, { address: MOVED }).matching().command('cancel', 2).matching();
    expect(erase(story, { commandId: 'old' }).request.address).to.include(MOVED);
    expect(answers(story.command('erase', 1))).to.deep.equal(['command-refused stale-attempt']);
    expect(answers(erase(story))).to.deep.equal(['command-refused command-id-needed']);
    expect(traces(erase(story, { commandId: 'new' }))).to.deep.equal([]);
  });
});
