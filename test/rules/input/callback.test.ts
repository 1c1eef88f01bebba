import { expect } from 'chai';
import fc from 'fast-check';
import { parseCallback } from '../../../src/input/callback.js';
import { attempt, damaged, refusal, SEEDED } from './support.js';

const SHIPPED = { callbackId: 'c1', packageId: 'p1', orderId: 'o1', type: 'shipped' };

describe('parseCallback', () => {
  it('fills in defaults and ignores unknown fields', () => {
    const callback = parseCallback({ ...SHIPPED, carrier: { name: 'Post' }, trackingNumber: '' });
    expect(callback).to.eql({
      kind: 'Callback',
      ...SHIPPED,
      trackingNumber: null,
      carrier: null,
      sns: [],
      final: true,
      reason: null,
      platform: null,
    });
  });

  it('lists each copy of a shipment once', () => {
    const callback = parseCallback({ ...SHIPPED, trackingNumber: 'T1 ', sns: ['b', 'a', 'b'], final: false });
    expect(callback).to.deep.include({ trackingNumber: 'T1', sns: ['b', 'a'], final: false });
  });

  for (const [changes, message] of [
    [{ packageId: { $ne: null } }, 'packageId must be text'],
    [{ orderId: null }, 'orderId is required'],
    [{ type: 'lost' }, 'type must be one of shipped, cancelled'],
    [{ sns: ['a', 1] }, 'sns[1] must be text'],
    [{ sns: new Array(5001) }, 'sns has more than 5000 entries'],
  ]) {
    it(`refuses: ${message}`, () =>
      expect(refusal(() => parseCallback({ ...SHIPPED, ...changes }))).to.include(message));
  }

  it('gives BadInput or a canonical callback, whatever the value', () => {
    const property = fc.property(
      damaged({ ...SHIPPED, trackingNumber: 'T1', sns: ['a'], final: true, reason: 'r' }),
      (value) => {
        const callback = attempt(() => parseCallback(value));
        if (callback) expect(parseCallback(callback)).to.eql(callback);
      },
    );
    fc.assert(property, SEEDED);
  });
});
