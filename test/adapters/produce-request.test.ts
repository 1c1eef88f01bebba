import { createRequire } from 'node:module';
import { expect } from 'chai';
import fc from 'fast-check';
import { encodeProduceRequest } from '../../src/kafka/produce-request.js';

const kafkajsRequest = createRequire(import.meta.url)('kafkajs/src/protocol/requests/produce/v7/request');

const bytes = fc
  .oneof(fc.nat(200), fc.constantFrom(8_191, 8_192, 70_000))
  .map((length) => Buffer.alloc(length, length));
const record = fc.record({
  key: fc.oneof(fc.constant(null), fc.string({ unit: 'grapheme' }), bytes),
  value: fc.option(bytes),
});
const partition = fc.record({
  partition: fc.nat(255),
  messages: fc.array(record, { minLength: 1, maxLength: 70, size: 'max' }),
});

describe('our produce request', () => {
  it("is byte for byte kafkajs's", async () => {
    const timestamp = 1_700_000_000_000;
    const property = fc.asyncProperty(
      fc.array(fc.array(partition, { minLength: 1, maxLength: 2 }), { maxLength: 2 }),
      async (topics) => {
        const topicData = topics.map((partitions, index) => ({
          topic: `topic-${index}`,
          partitions: partitions.map(({ partition, messages }) => ({
            partition,
            messages: messages.map((message) => ({ ...message, timestamp })),
          })),
        }));
        const theirs = await kafkajsRequest({ acks: -1, timeout: 30_000, topicData }).encode();
        const batches = topicData.flatMap(({ topic, partitions }) => partitions.map((batch) => ({ topic, ...batch })));
        expect(encodeProduceRequest(batches, timestamp).equals(theirs.buffer)).to.equal(true);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });
});
