import { expect } from 'chai';
import { range } from '../../src/collections.js';
import { Intake, STEP_WEIGHT } from '../../src/runtime/intake.js';
import { Stride } from '../../src/runtime/stride.js';

describe('a step that keeps failing', () => {
  it('shrinks to a single message, and grows back once steps succeed', () => {
    const [intake, stride] = [new Intake([]), new Stride()];
    range(10 * STEP_WEIGHT).forEach(() => intake.push('inbox', { partition: 0, weight: 1, arrivedAt: 0 }));
    const stepSize = () => intake.take(stride.of(STEP_WEIGHT)).length;
    range(20).forEach(() => stride.failed());
    expect(stepSize()).to.equal(1);
    range(25).forEach(() => stride.succeeded());
    expect(stepSize()).to.equal(STEP_WEIGHT);
  });
});
