import { Readable } from 'node:stream';
import { expect } from 'chai';
import { InFlight } from '../../apps/operations/procedures/in-flight.js';
import { firstCheckpoint } from '../../src/engine/checkpoint.js';
import { recordsOf, toOutboxEntries } from '../../src/engine/outbox.js';
import { recordStep } from '../../src/engine/step-record.js';

const codec = { decode: (topic, value) => JSON.parse(value) };

/** The changelog records of a step in which requests sends its first message to matching. */
function stepSending(text, epoch) {
  const checkpoint = firstCheckpoint('requests', 0, epoch);
  const value = Buffer.from(JSON.stringify({ sender: checkpoint._id, number: 1, text }));
  const outbox = toOutboxEntries(checkpoint, [{ topic: 'matching', partition: 0, key: 'k', value }], 0);
  return recordStep({ checkpoints: [checkpoint], writes: [], outbox }, 't');
}

describe('a message in flight', () => {
  it('is not taken from a step that an earlier recovery cut off, which had the same number', async () => {
    const receiver = firstCheckpoint('matching', 0, 2);
    const sender = { ...firstCheckpoint('requests', 0, 2), sent: { [receiver._id]: 1 } };
    const inFlight = new InFlight([sender, receiver], codec);
    await inFlight.searchChangelog(Readable.from([...stepSending('cut off', 1), ...stepSending('kept', 2)]));
    const sentAgain = inFlight.handOver(3, 0, 0).outbox.flatMap((entry) => [...recordsOf(entry)]);
    expect(sentAgain.map(({ value }) => JSON.parse(value).text)).to.deep.equal(['kept']);
  });
});
