import { readdirSync } from 'node:fs';
import avro from 'avsc';
import { expect } from 'chai';
import { readPackageFile } from '../../src/package-files.js';

const RELEASED = new URL('../../schemas/released/', import.meta.url);
const read = (path) => JSON.parse(readPackageFile(`schemas/${path}`));
const typeOf = (schema) => avro.Type.forSchema(schema, { wrapUnions: true });

/** Why `reader` cannot read all that `writer` can write. avsc's resolver passes a union when any one branch fits. */
function obstacles(reader, writer, path = 'the record') {
  const isUnion = (type) => type.typeName.startsWith('union');
  if (isUnion(writer)) return writer.types.flatMap((branch) => obstacles(reader, branch, path));
  if (isUnion(reader)) {
    const tries = reader.types.map((branch) => obstacles(branch, writer, path));
    if (tries.some((found) => found.length === 0)) return [];
    return (
      tries[reader.types.findIndex((type) => type.branchName === writer.branchName)] ?? [
        `${path} has no ${writer.branchName}`,
      ]
    );
  }
  if (reader.typeName === 'array' && writer.typeName === 'array')
    return obstacles(reader.itemsType, writer.itemsType, path);
  if (reader.typeName === 'map' && writer.typeName === 'map')
    return obstacles(reader.valuesType, writer.valuesType, path);
  if (reader.typeName === 'record' && writer.typeName === 'record' && reader.name === writer.name) {
    return reader.fields.flatMap((field) => {
      const written = writer.field(field.name);
      if (written) return obstacles(field.type, written.type, field.name);
      return field.defaultValue() === undefined ? [`${field.name} is not written and has no default`] : [];
    });
  }
  try {
    reader.createResolver(writer);
    return [];
  } catch {
    return [`${path} cannot be read as ${reader.name ?? reader.typeName}`];
  }
}

/** Each field and logical type by its path. Avro lets these go, but JSON senders and every reader's code rely on them. */
function namesIn(schema, path = '') {
  if (Array.isArray(schema)) return schema.flatMap((branch) => namesIn(branch, path));
  if (typeof schema !== 'object') return [];
  if (schema.fields) {
    const owner = `${path}/${schema.name}`;
    return schema.fields.flatMap(({ name, type }) => [`${owner}.${name}`, ...namesIn(type, `${owner}.${name}`)]);
  }
  return schema.logicalType ? [`${path} as ${schema.logicalType}`] : namesIn(schema.items ?? schema.values ?? [], path);
}

/** Senders and readers may each be on either side of a change. Workers stop for an upgrade, so an inbox is only read. */
function incompatibilities(released, present) {
  const backward = obstacles(typeOf(present), typeOf(released)).map((text) => `reading old records: ${text}`);
  if (present.namespace.endsWith('.internal')) return backward;
  const names = new Set(namesIn(present));
  return [
    ...backward,
    ...obstacles(typeOf(released), typeOf(present)).map((text) => `for old readers: ${text}`),
    ...namesIn(released).flatMap((name) => (names.has(name) ? [] : `${name} is gone`)),
  ];
}

describe('released schemas', () => {
  const releases = readdirSync(RELEASED);

  it('exist', () => expect(releases).to.not.be.empty);

  for (const release of releases) {
    const files = readdirSync(new URL(`${release}/`, RELEASED), { recursive: true });
    for (const file of files.filter((name) => name.endsWith('.avsc'))) {
      it(`${file} is compatible with that of ${release}`, () => {
        expect(incompatibilities(read(`released/${release}/${file}`), read(file))).to.eql([]);
      });
    }
  }

  describe('the check', () => {
    const field = (schema, name) => schema.fields.find((candidate) => candidate.name === name);
    const without = (schema, name) => (schema.fields = schema.fields.filter((other) => other.name !== name));
    const after = (file, change) => {
      const changed = read(file);
      change(changed);
      return incompatibilities(read(file), changed).join('\n');
    };

    it('passes a new field that has a default', () => {
      const note = { name: 'note', type: ['null', 'string'], default: null };
      expect(after('event.avsc', (schema) => schema.fields.push(note))).to.equal('');
    });

    it('passes a new kind of internal message', () => {
      const add = (schema) => field(schema, 'body').type.push({ type: 'record', name: 'Novelty', fields: [] });
      expect(after('internal/packing.avsc', add)).to.equal('');
    });

    const BREAKS = [
      ['a new required field', 'command.avsc', (s) => s.fields.push({ name: 'x', type: 'int' }), /old records: x /],
      ['a required field removed', 'event.avsc', (s) => without(s, 'state'), /old readers: state /],
      ['an optional field renamed', 'command.avsc', (s) => (field(s, 'fill').name = 'mode'), /fill is gone/],
      ['another type', 'event.avsc', (s) => (field(s, 'attempt').type = 'string'), /attempt cannot be read/],
      ['a wider type', 'event.avsc', (s) => (field(s, 'attempt').type = 'long'), /old readers: attempt /],
      [
        'a field made nullable',
        'event.avsc',
        (s) => (field(s, 'state').type = ['null', 'string']),
        /old readers: state /,
      ],
      [
        'another unit of time',
        'event.avsc',
        (s) => (field(s, 'at').type.logicalType = 'timestamp-micros'),
        /millis is gone/,
      ],
      ['a renamed record', 'event.avsc', (s) => (s.name = 'Event'), /the record cannot be read/],
      [
        'a change inside an optional list',
        'command.avsc',
        (s) => (field(field(s, 'lines').type[1].items, 'quantity').type = 'string'),
        /quantity cannot be read/,
      ],
      [
        'a kind of message removed',
        'internal/packing.avsc',
        (s) => field(s, 'body').type.splice(1, 1),
        /old records: body has no .*Withdraw/,
      ],
    ];
    for (const [what, file, change, complaint] of BREAKS) {
      it(`fails on ${what}`, () => expect(after(file, change)).to.match(complaint));
    }
  });
});
