import { expect } from 'chai';
import { fits, keyFor, keysOf } from '../../../processors/requests/search-keys.js';
import { given, RESERVE } from './given.js';

const SAME = [
  ['phone', '+86 010 6552 9988', '+86 10 6552 9988'],
  ['phone', '+49 (030) 1234567', '+49 30 1234567'],
  ['phone', '+7 912 345 6789', '8 912 345 6789'],
  ['phone', '+1 212 555 0100 ext. 12', '212 555 0100'],
  ['recipient', 'Anna Maria Example', 'anna example'],
  ['recipient', 'Example, Anna Maria', 'Anna Maria Example'],
];

describe('the keys of a request', () => {
  for (const [field, stored, typed] of SAME) {
    it(`find ${stored} as ${typed}`, () => {
      const { request } = given.unknown().reserve({ address: { ...RESERVE.address, [field]: stored } });
      expect(keysOf(request)).to.include(keyFor({ [field]: typed }));
      expect([fits(request, { [field]: typed }), fits(request, { [field]: `${typed}1` })]).to.eql([true, false]);
    });
  }
});
