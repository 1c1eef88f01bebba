import { expect } from 'chai';
import { firstCheckpoint } from '../../src/engine/checkpoint.js';
import { StepDraft } from '../../src/engine/step.js';

describe('a chained step', () => {
  const checkpoint = { ...firstCheckpoint('matching', 0, 1), seen: { 'requests:0': 4 } };
  const takes = (partition, number) =>
    new StepDraft(0, new Map([[0, checkpoint]]), null, null).takeDirectly({ partition, sender: 'requests:0', number });

  it("takes its sender's next message", () => expect(takes(0, 5)).to.equal(true));
  it('lets no message overtake one that is still in Kafka', () => expect(takes(0, 6)).to.equal(false));
  it("leaves another owner's partition alone", () => expect(takes(1, 1)).to.equal(false));
});
