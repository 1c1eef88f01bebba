import { readFileSync } from 'node:fs';
import avro from 'avsc';
import { expect } from 'chai';
import fc from 'fast-check';
import { LIMITS } from '../../../src/contract/limits.js';
import { parseCommand, toCommandRecord } from '../../../src/input/command.js';
import { RecordDecoder } from '../../../src/input/record.js';
import { attempt, refusal, reserve, SEEDED } from './support.js';

const SCHEMA = JSON.parse(readFileSync(new URL('../../../schemas/command.avsc', import.meta.url), 'utf8'));
const RECORD = toCommandRecord(parseCommand(reserve({ metadata: { note: '书' } })));
const HEADER = Buffer.from([0, 0, 0, 0, 1]);

const long = (value) => avro.Type.forSchema('long').toBuffer(value);
const text = (value) => avro.Type.forSchema('string').toBuffer(value);
const frame = (...parts) => Buffer.concat([HEADER, ...parts]);
const encode = (schema, value) => frame(avro.Type.forSchema(schema).toBuffer(value));
const record = (name, fields) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
});
const arrayOf = (items) => ({ type: 'array', items });

/** A decoder that has already fetched the writer's schema, and so answers at once. */
async function decoderOf(writer) {
  const decoder = new RecordDecoder(SCHEMA, async () => writer);
  await decoder.decode(HEADER).catch(() => {});
  return decoder;
}

describe('RecordDecoder', () => {
  it('reads JSON at once, with or without a byte order mark', () => {
    const decoder = new RecordDecoder(SCHEMA, () => expect.fail('no schema is needed'));
    for (const mark of ['', '\uFEFF'])
      expect(decoder.decode(Buffer.from(mark + JSON.stringify(RECORD)))).to.eql(RECORD);
  });

  it('reads Avro as plain objects and fetches a schema once', async () => {
    const fetched = [];
    const decoder = new RecordDecoder(SCHEMA, async (id) => fetched.push(id) && SCHEMA);
    const bytes = encode(SCHEMA, RECORD);
    expect(await Promise.all([decoder.decode(bytes), decoder.decode(bytes)])).to.eql([RECORD, RECORD]);
    expect(Object.getPrototypeOf(decoder.decode(bytes).lines[0])).to.equal(Object.prototype);
    expect(fetched).to.eql([1]);
  });

  it('reads an older and a newer schema', async () => {
    const older = { ...SCHEMA, fields: SCHEMA.fields.filter(({ name }) => name !== 'metadata') };
    expect((await decoderOf(older)).decode(encode(older, RECORD))).to.eql({ ...RECORD, metadata: null });
    const newer = {
      ...SCHEMA,
      namespace: 'shop',
      fields: [{ name: 'gift', type: ['int', 'double'] }, ...SCHEMA.fields],
    };
    expect((await decoderOf(newer)).decode(encode(newer, { ...RECORD, gift: { int: 1 } }))).to.eql(RECORD);
  });

  it('passes an outage on unchanged, and remembers neither it nor an unknown id', async () => {
    const outage = new Error('connection refused');
    const answers = [() => Promise.reject(outage), async () => null, async () => SCHEMA];
    const decoder = new RecordDecoder(SCHEMA, () => answers.shift()());
    const decode = () => decoder.decode(encode(SCHEMA, RECORD)).catch((error) => error);
    expect(await decode()).to.equal(outage);
    expect(await decode()).to.include({ reason: 'unknown-schema' });
    expect(await decode()).to.eql(RECORD);
  });

  for (const [kind, bytes, message] of [
    ['a null value', null, 'empty-record'],
    ['an oversized record', Buffer.alloc(LIMITS.recordBytes + 1), 'limit-exceeded'],
    ['JSON that is not UTF-8', Buffer.from('"\xff"', 'latin1'), 'invalid-json: the record is not UTF-8'],
    ['deep JSON', Buffer.from('['.repeat(100_000) + ']'.repeat(100_000)), 'more than 32 levels'],
    ['a __proto__ key in JSON', Buffer.from('{"a":[{"__pr\\u006fto__":1}]}'), '__proto__'],
    ['a short header', Buffer.from([0, 0]), 'truncated in its schema id'],
    ['a negative schema id', Buffer.from([0, 255, 0, 0, 0]), 'unknown-schema'],
    ['truncated Avro', encode(SCHEMA, RECORD).subarray(0, -1), 'invalid-avro: the Avro record is truncated'],
    ['trailing bytes', Buffer.concat([encode(SCHEMA, RECORD), long(1)]), 'followed by 1 more bytes'],
    ['a __proto__ key in Avro', encode(SCHEMA, { ...RECORD, metadata: JSON.parse('{"__proto__":"x"}') }), '__proto__'],
    ['Avro text that is not UTF-8', frame(long(1), Buffer.from([0xff])), 'text that is not UTF-8'],
  ]) {
    it(`refuses ${kind}`, async () => {
      const decoder = await decoderOf(SCHEMA);
      expect(refusal(() => decoder.decode(bytes))).to.include(message);
    });
  }

  it('does not quote broken JSON, which may be an address', async () => {
    const decoder = await decoderOf(SCHEMA);
    expect(refusal(() => decoder.decode(Buffer.from('{"line1":Quay}')))).to.equal(
      'invalid-json: the record is not valid JSON',
    );
  });

  it('refuses a schema that is incompatible or is none', async () => {
    for (const writer of [record('Other', {}), record('CommandRecord', { requestId: 'int' }), { type: 'object' }]) {
      const decoder = await decoderOf(writer);
      expect(refusal(() => decoder.decode(frame(long(1))))).to.match(/^incompatible-schema: schema 1 /);
    }
  });

  const doubling = (level) =>
    record(`Level${level}`, level === 0 ? {} : { a: doubling(level - 1), b: `Level${level - 1}` });
  const many = (count, bytes) => new Array(count).fill(bytes);
  for (const [kind, type, parts, message] of [
    ['a huge array', arrayOf('string'), [long(2 ** 27)], 'more values than its bytes can hold'],
    ['a huge map', { type: 'map', values: 'null' }, [long(2 ** 40)], 'more values'],
    ['a huge array of nulls', arrayOf('null'), [long(2 ** 40), long(0)], 'more values'],
    ['many blocks of empty records', arrayOf(record('Empty', {})), [...many(5000, long(5000)), long(0)], 'more values'],
    ['empty records that double at each level', doubling(28), [], 'more values'],
    ['a block size that jumps back', arrayOf('int'), [long(-1), long(-2), long(0), long(0)], 'wrong block size'],
    ['a negative length', 'bytes', [long(-1)], 'negative length'],
    ['an endless number', 'long', [Buffer.alloc(99, 0xff)], 'more than ten bytes'],
    [
      'deep recursion',
      record('Link', { next: ['null', 'Link'] }),
      [...many(50_000, long(1)), long(0)],
      'more than 32 levels',
    ],
    ['a record that contains itself', record('Loop', { next: 'Loop' }), [], 'more than 32 levels'],
  ]) {
    it(`refuses ${kind} in a field that it would skip`, async () => {
      const decoder = await decoderOf(record('CommandRecord', { extra: type, requestId: 'string' }));
      expect(refusal(() => decoder.decode(frame(...parts, text('r1'))))).to.include(message);
    });
  }

  it('refuses a huge array in a field that it reads', async () => {
    const decoder = await decoderOf(
      record('CommandRecord', {
        requestId: 'string',
        lines: arrayOf(record('LineRecord', { isbn: 'string', quantity: 'int' })),
      }),
    );
    expect(refusal(() => decoder.decode(frame(text('r1'), long(2 ** 27))))).to.include('more values');
  });

  it('skips a well-formed field of every type', async () => {
    const extra = record('Extra', {
      ...Object.fromEntries(
        ['null', 'boolean', 'int', 'long', 'float', 'double', 'bytes', 'string'].map((type) => [type, type]),
      ),
      fixed: { type: 'fixed', name: 'Fixed', size: 3 },
      choice: { type: 'enum', name: 'Choice', symbols: ['a', 'b'] },
      map: { type: 'map', values: arrayOf(['null', 'int']) },
    });
    const value = {
      null: null,
      boolean: true,
      int: -7,
      long: 2 ** 50,
      float: 0.5,
      double: 0.1,
      bytes: Buffer.from([255]),
      string: '书',
      fixed: Buffer.alloc(3),
      choice: 'b',
      map: { a: [null, 1] },
    };
    const decoder = await decoderOf(record('CommandRecord', { extra, sized: arrayOf('int'), requestId: 'string' }));
    const bytes = frame(avro.Type.forSchema(extra).toBuffer(value), ...[-2, 2, 5, 6, 0].map(long), text('r1'));
    expect(decoder.decode(bytes)).to.include({ requestId: 'r1' });
  });

  it('gives a value or BadInput for damaged and for random bytes', async () => {
    const decoder = await decoderOf(SCHEMA);
    const edits = fc.array(fc.tuple(fc.nat(), fc.nat(2), fc.uint8Array({ maxLength: 4 })), {
      minLength: 1,
      maxLength: 3,
    });
    const spliced = (sample) =>
      edits.map((list) => {
        const bytes = [...sample];
        for (const [at, removed, added] of list) bytes.splice(HEADER.length + (at % sample.length), removed, ...added);
        return Buffer.from(bytes);
      });
    const records = fc.oneof(
      spliced(encode(SCHEMA, RECORD)),
      spliced(Buffer.from(JSON.stringify(RECORD))),
      fc.uint8Array().map((bytes) => frame(bytes)),
    );
    const outcomes = new Set();
    const property = fc.property(records, (bytes) => {
      outcomes.add(attempt(() => parseCommand(decoder.decode(bytes)))?.kind ?? 'refused');
    });
    fc.assert(property, { ...SEEDED, numRuns: 10_000 });
    expect([...outcomes]).to.have.members(['Reserve', 'refused']);
  });
});
