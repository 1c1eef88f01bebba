import { expect } from 'chai';
import { range } from '../../src/collections.js';
import { Intake, STEP_WEIGHT } from '../../src/engine/intake.js';
import { StepSize } from '../../src/engine/step-size.js';

describe('a step that keeps failing', () => {
  it('shrinks to a single message, and grows back once steps succeed', () => {
    const [intake, stepSize] = [new Intake([]), new StepSize()];
    range(10 * STEP_WEIGHT).forEach(() => intake.push('inbox', { partition: 0, weight: 1, arrivedAt: 0 }));
    const taken = () => intake.take(stepSize.of(STEP_WEIGHT)).length;
    range(20).forEach(() => stepSize.failed());
    expect(taken()).to.equal(1);
    range(25).forEach(() => stepSize.succeeded());
    expect(taken()).to.equal(STEP_WEIGHT);
  });
});
