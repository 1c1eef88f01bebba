import { expect } from 'chai';
import { destinationKey } from '../../../processors/requests/rules/destination.js';

const BASE = {
  recipient: 'Ann Abel',
  line1: '12 3rd Street',
  line2: null,
  city: null,
  region: null,
  postalCode: 'AB1 2CD',
  country: null,
  phone: null,
};
const keyOf = (changes, warehouse = 'main', type = 'purchase') =>
  destinationKey(warehouse, type, { ...BASE, ...changes });

describe('the destination of a package', () => {
  for (const [why, one, other] of [
    ['case', {}, { recipient: 'ANN abel' }],
    ['spacing', {}, { recipient: '  Ann \t\u00a0Abel\n', postalCode: 'ab12cd' }],
    ['full-width forms', {}, { recipient: 'Ａｎｎ　Ａｂｅｌ', line1: '１２ ３ｒｄ Street' }],
    ['spaces around punctuation', { line1: 'Unit 4, Example Road' }, { line1: 'Unit 4 ，Example Road' }],
    ['spaces in Chinese', { recipient: '张三', line1: '示例路12号' }, { recipient: '张 三', line1: '示例路 12 号' }],
    ['composed accents', { recipient: 'Zo\u00eb' }, { recipient: 'Zoe\u0308' }],
    ['an empty field', {}, { line2: '', district: '' }],
    ['hyphens in a phone', { phone: '138-0013-8000' }, { phone: '13800138000' }],
    ['other punctuation in a phone', { phone: '（020） 7946.0000' }, { phone: '020/7946–0000' }],
  ]) {
    it(`ignores ${why}`, () => expect(keyOf(one)).to.equal(keyOf(other)));
  }

  for (const [why, one, other] of [
    ['two recipients', {}, { recipient: 'Bob Abel' }],
    ['names that differ in their space alone', {}, { recipient: 'Anna Bel' }],
    ['numbers that differ in their space alone', {}, { line1: '1 23rd Street' }],
    ['namesakes with two phones', { phone: '1' }, { phone: '2' }],
    ['text that moves between fields', { recipient: 'A', line1: 'B C' }, { recipient: 'A B', line1: 'C' }],
    ['a superscript and a digit', { line1: '1² Road' }, { line1: '12 Road' }],
  ]) {
    it(`keeps apart ${why}`, () => expect(keyOf(one)).not.to.equal(keyOf(other)));
  }

  it('keeps apart warehouses and business types', () => {
    expect(new Set([keyOf({}), keyOf({}, 'north'), keyOf({}, 'main', 'defective-return')]).size).to.equal(3);
  });
});

describe('what else parts two packages', () => {
  const post = { carrier: 'post', service: null, note: null };
  const shipped = (shipping) => destinationKey('main', 'purchase', BASE, shipping);

  it('is a district, or a plus in a phone', () => {
    expect(keyOf({ district: 'East' })).not.to.equal(keyOf({}));
    expect(keyOf({ phone: '+1 380 013' })).not.to.equal(keyOf({ phone: '1380013' }));
  });

  it('is any difference in shipping', () => {
    const keys = [null, post, { ...post, service: 'fast' }, { ...post, note: 'ring' }].map(shipped);
    expect(new Set(keys).size).to.equal(4);
    expect(shipped({ ...post, carrier: null })).to.equal(shipped(null));
  });
});
