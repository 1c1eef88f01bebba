import { expect } from 'chai';
import { decide } from '../../processors/packing/rules/decide.js';
import { range } from '../../src/collections.js';
import { ADDRESS } from '../support/books.js';

const ref = (requestId, round = 1) => ({ requestId, attempt: 1, part: 0, round });
const pack = (requestId, copies) => ({
  kind: 'Pack',
  destinationKey: 'key',
  warehouse: 'main',
  businessType: 'purchase',
  address: ADDRESS,
  windowMs: 100,
  packageSize: 5,
  content: { ...ref(requestId), copies: [{ isbn: 'x', sns: range(copies).map(String) }] },
});
const withdraw = (requestId, round) => ({ kind: 'Withdraw', destinationKey: 'key', ...ref(requestId, round) });
const DUE = { kind: 'Due', id: 'key' };

/** Each step is a time and a message. Returns the requests of each sealed package and of the open one. */
function play(...steps) {
  let open = null;
  const sent = [];
  for (const [now, message] of steps) {
    const decision = decide(open, message, {
      now,
      partition: 0,
      layout: { token: 't' },
      nextNumber: () => sent.length,
    });
    open = decision.state;
    sent.push(...decision.out.map((outgoing) => outgoing.value));
  }
  const names = (parcel) => parcel.parts.map((part) => part.requestId).join('');
  return {
    sent: sent.map((value) => (value.kind === 'Sealed' ? names(value) : value.kind)),
    open: open && names(open),
  };
}

describe('packing', () => {
  it('merges until the window of the first request ends', () => {
    expect(play([0, pack('a', 1)], [90, pack('b', 1)], [99, DUE])).to.deep.equal({ sent: [], open: 'ab' });
    expect(play([0, pack('a', 1)], [90, pack('b', 1)], [100, DUE])).to.deep.equal({ sent: ['ab'], open: null });
  });

  it('seals a full package at once', () => {
    expect(play([0, pack('a', 2)], [1, pack('b', 3)])).to.deep.equal({ sent: ['ab'], open: null });
  });

  it("starts a new package for a part that does not fit, which the old package's timer does not seal", () => {
    expect(play([0, pack('a', 3)], [50, pack('b', 3)], [100, DUE])).to.deep.equal({ sent: ['a'], open: 'b' });
  });

  it('takes a withdrawn part out, and never seals an empty package', () => {
    expect(play([0, pack('a', 1)], [0, pack('b', 1)], [1, withdraw('a')])).to.deep.equal({
      sent: ['Withdrawn'],
      open: 'b',
    });
    expect(play([0, pack('a', 1)], [1, withdraw('a')], [100, DUE])).to.deep.equal({ sent: ['Withdrawn'], open: null });
  });

  it('does nothing for a part that is sealed, or of another round', () => {
    expect(play([0, pack('a', 5)], [1, withdraw('a')])).to.deep.equal({ sent: ['a'], open: null });
    expect(play([0, pack('a', 1)], [1, withdraw('a', 2)])).to.deep.equal({ sent: [], open: 'a' });
  });
});
