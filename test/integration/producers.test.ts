import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import avro from 'avsc';
import { expect } from 'chai';
import { javaBinary, kafkaClasspath } from '../../local/stack/java.js';
import { groupBy } from '../../src/collections.js';
import { partitionOf } from '../../src/contract/partitioner.js';
import { schemaOf } from '../../src/contract/topics.js';
import { TopicReader } from '../../src/kafka/reader.js';
import { ADDRESS, newIsbn, reserve } from '../support/books.js';
import { kcatFolder, runProgram } from '../support/programs.js';
import { testStack } from '../support/stack.js';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';

/** In the order of their numbers in a batch's attributes. */
const CODECS = ['none', 'gzip', 'snappy', 'lz4', 'zstd'];
const FORMATS = ['JSON', 'Avro', 'older Avro', 'newer Avro'];
const KEY_FIELDS = { commands: 'requestId', stock: 'isbn', callbacks: 'packageId' };
/** librdkafka leaves a batch as it is when compression would not make it smaller. */
const PADDING = 'x'.repeat(400);

const SCHEMA_CHANGES = {
  Avro: (fields) => fields,
  'older Avro': (fields) => fields.filter(({ name }) => !['supplier', 'warehouse', 'final'].includes(name)),
  'newer Avro': (fields) => [{ name: 'novelty', type: 'string', default: 'to be skipped' }, ...fields],
};

describe('producers we did not write', () => {
  let system;
  const encoders = {};
  const cases = ['Java', 'kcat'].flatMap((producer) =>
    CODECS.slice(1).flatMap((codec) =>
      FORMATS.map((format) => ({ producer, codec, format, id: `${producer}/${codec}/${format}/书`, isbn: newIsbn() })),
    ),
  );
  const book = newIsbn();

  async function register(topic, change) {
    const schema = { ...schemaOf(topic), fields: change(schemaOf(topic).fields) };
    const response = await fetch(
      `${system.config.registry.url}/subjects/${system.gateway.names[topic]}-value/versions`,
      {
        method: 'POST',
        headers: { 'content-type': 'application/vnd.schemaregistry.v1+json' },
        body: JSON.stringify({ schema: JSON.stringify(schema) }),
      },
    );
    expect(response.status).to.equal(200);
    const header = Buffer.alloc(5);
    header.writeInt32BE((await response.json()).id, 1);
    const type = avro.Type.forSchema(schema);
    return (value) => Buffer.concat([header, type.toBuffer(value)]);
  }

  function record(topic, value, format = 'JSON') {
    const bytes = format === 'JSON' ? Buffer.from(JSON.stringify(value)) : encoders[`${topic} ${format}`](value);
    return { topic: system.gateway.names[topic], key: value[KEY_FIELDS[topic]], value: bytes };
  }

  /** The backorder makes the order of the copy and the request immaterial. */
  function recordsOf({ id, isbn, format }) {
    const address = { ...ADDRESS, line2: PADDING };
    return [
      record('stock', { sn: id, isbn, reason: PADDING }, format),
      record('commands', reserve(id, { [isbn]: 1 }, { fill: 'backorder', address }), format),
      record('callbacks', { callbackId: id, packageId: id, orderId: 'PO', type: 'cancelled', reason: PADDING }, format),
    ];
  }

  const runsOf = (producer) =>
    CODECS.slice(1).map((codec) => ({
      codec,
      mode: 'plain',
      records: cases.filter((each) => each.producer === producer && each.codec === codec).flatMap(recordsOf),
    }));

  async function withJava(runs) {
    const lines = runs.map(({ codec, mode, records }) =>
      [codec, mode, ...records.flatMap(({ topic, key, value }) => [topic, key, value.toString('base64')])].join('\t'),
    );
    const source = fileURLToPath(new URL('Produce.java', import.meta.url));
    const options = ['-XX:TieredStopAtLevel=1', '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn'];
    const java = [await javaBinary(), ...options, '-cp', await kafkaClasspath()];
    await runProgram([...java, source, system.config.kafka.brokers[0]], { input: lines.join('\n') });
  }

  async function withKcat(runs) {
    const kcat = [join(await kcatFolder(), 'kcat'), '-P', '-b', system.config.kafka.brokers[0]];
    for (const { codec, records } of runs) {
      for (const [topic, ofTopic] of groupBy(records, (each) => each.topic)) {
        const input = Buffer.concat(
          ofTopic.flatMap(({ key, value }) => [`${key}<key>`, value, '<end>']).map(Buffer.from),
        );
        await runProgram([...kcat, '-t', topic, '-z', codec, '-K', '<key>', '-D', '<end>'], { input });
      }
    }
  }

  /** The record batches of a partition, from the broker's own file. */
  async function batchesOf(topic, partition) {
    const { home } = await testStack();
    const [file] = readdirSync(join(home, 'kafka/data', `${topic}-${partition}`)).filter((name) =>
      name.endsWith('.log'),
    );
    const log = readFileSync(join(home, 'kafka/data', `${topic}-${partition}`, file));
    const batches = [];
    for (let at = 0; at < log.length; at += 12 + log.readInt32BE(at + 8)) {
      const bytes = log.subarray(at, at + 12 + log.readInt32BE(at + 8));
      batches.push({ offset: Number(bytes.readBigInt64BE(0)), codec: CODECS[bytes.readInt16BE(21) & 7], bytes });
    }
    return batches;
  }

  /** By key: the partition of a topic's record, and the codec of its batch. */
  async function storedOn(topic) {
    const stored = new Map();
    for (const [partition, end] of await system.gateway.offsets(topic, 'end')) {
      const batches = await batchesOf(topic, partition);
      const reader = new TopicReader(system.gateway.kafka, topic, [{ partition, offset: 0, stamp: null }]);
      for (let at = 0; at < end;) {
        for (const { records, next } of await reader.read()) {
          for (const { key, offset } of records) {
            stored.set(String(key), { partition, codec: batches.findLast((batch) => batch.offset <= offset).codec });
          }
          at = next.offset;
        }
      }
      await reader.close();
    }
    return stored;
  }

  const stored = {};

  before(async () => {
    system = await openSystem();
    for (const topic of Object.keys(KEY_FIELDS)) {
      for (const [format, change] of Object.entries(SCHEMA_CHANGES)) {
        encoders[`${topic} ${format}`] = await register(topic, change);
      }
    }
    await system.run();
    // Both transactions use the same keys, so the committed records lie behind the aborted ones.
    const transaction = (mode) => ({
      codec: 'none',
      mode,
      records: [
        record('stock', { sn: `sn-${mode}`, isbn: book }),
        record('commands', reserve('transacted', { [book]: 1 }, { fill: 'backorder', metadata: { mode } })),
      ],
    });
    await Promise.all([
      withJava([...runsOf('Java'), transaction('abort'), transaction('commit')]),
      withKcat(runsOf('kcat')),
    ]);
    for (const topic of Object.keys(KEY_FIELDS)) stored[topic] = await storedOn(system.gateway.names[topic]);
  });
  after(() => system?.close());

  for (const { producer, codec, format, id, isbn } of cases) {
    it(`${producer} writes ${format} with ${codec}`, async () => {
      const records = [stored.stock.get(isbn), stored.commands.get(id), stored.callbacks.get(id)];
      expect(records.map((each) => each.codec)).to.eql([codec, codec, codec]);
      expect((await system.untilState(id, 'reserved')).lines[0].sns).to.eql([id]);
      const flag = await until('the callback is read', () => system.db.collection('flags').findOne({ packageId: id }));
      expect(flag).to.include({ reason: 'unknown-order' });
    });
  }

  it('had Java choose the partitions that we do, and kcat others', () => {
    const astray = cases.filter(({ id }) => stored.commands.get(id).partition !== partitionOf(id, 4));
    expect(new Set(astray.map(({ producer }) => producer))).to.eql(new Set(['kcat']));
  });

  it('gives an aborted transaction no effect, and a committed one its own', async () => {
    const { lines, metadata, timeline } = await system.untilState('transacted', 'reserved');
    expect(lines[0].sns).to.eql(['sn-commit']);
    expect(metadata).to.eql({ mode: 'commit' });
    expect(timeline.map(({ type }) => type)).to.not.include('command-refused');
    expect(await system.db.collection('copies').distinct('_id', { isbn: book })).to.eql(['sn-commit']);

    const { names } = system.gateway;
    const isOnDisk = async (topic, key, text) =>
      (await batchesOf(topic, partitionOf(key, 4))).some(({ bytes }) => bytes.includes(text));
    expect(await isOnDisk(names.stock, book, 'sn-abort')).to.equal(true);
    expect(await isOnDisk(names.commands, 'transacted', '"abort"')).to.equal(true);
  });

  it('made no dead letter', async () => expect(await system.read('deadLetters')).to.eql([]));
});
