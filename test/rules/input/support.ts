import { expect } from 'chai';
import fc from 'fast-check';
import { BadInput } from '../../../src/input/bad-input.js';

export const SEEDED = { seed: 20240331, numRuns: 2000 };

export const BOOK = '9780306406157';
export const OTHER_BOOK = '9780804429573';

export const reserve = (changes = {}) => ({
  requestId: 'r1',
  businessType: 'purchase',
  address: { recipient: 'Ada', line1: '1 Quay Street' },
  lines: [{ isbn: BOOK, quantity: 1 }],
  ...changes,
});

export function refusal(action) {
  try {
    action();
  } catch (error) {
    expect(error).to.be.instanceOf(BadInput);
    return `${error.reason}: ${error.message}`;
  }
  expect.fail('the input was accepted');
}

/** Null when refused. Any other error, or a message that could flood or break a log line, fails the test. */
export function attempt(action) {
  try {
    return action();
  } catch (error) {
    if (!(error instanceof BadInput)) throw error;
    expect(error.message).to.match(/^\P{Cc}{1,800}$/u);
    return null;
  }
}

const anyValue = fc.oneof(
  fc.anything({ withBigInt: true, withDate: true, withMap: true, withNullPrototype: true, withSparseArray: true }),
  fc.string({ unit: 'binary' }),
  fc.nat(3),
);

const pathsOf = (value) =>
  typeof value === 'object' && value !== null
    ? Object.keys(value).flatMap((key) => [[key], ...pathsOf(value[key]).map((path) => [key, ...path])])
    : [];

/** The sample with one value, at any depth, replaced by anything. */
export const damaged = (sample) =>
  fc.tuple(fc.constantFrom(...pathsOf({ root: sample })), anyValue).map(([path, value]) => {
    const copy = { root: structuredClone(sample) };
    path.slice(0, -1).reduce((parent, key) => parent[key], copy)[path.at(-1)] = value;
    return copy.root;
  });
