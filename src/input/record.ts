import avro from 'avsc';
import { LRUCache } from 'lru-cache';
import type { SchemaLookup } from '../contract/codec.js';
import { LIMITS } from '../contract/limits.js';
import { createGuard } from './avro-guard.js';
import { BadInput, excerpt, overLimit } from './bad-input.js';
import { parseJson } from './json.js';

type SchemaId = Parameters<SchemaLookup>[0];
type Decode = (payload: Buffer) => unknown;

/** Confluent's framing: a zero byte, then the schema id in four bytes. Or a one, then the schema's GUID in sixteen. */
const MAGIC_BYTE = 0;
const HEADER_BYTES = 5;
const GUID_MAGIC_BYTE = 1;
const GUID_HEADER_BYTES = 17;
const CACHED_SCHEMAS = 256;

/** Decodes the records of one public topic: plain JSON, or Avro in any schema that the topic's own can read. */
export class RecordDecoder {
  private readonly reader: avro.Type;
  private readonly decoders = new LRUCache<SchemaId, Decode>({ max: CACHED_SCHEMAS });
  private readonly fetching = new Map<SchemaId, Promise<Decode>>();

  /** `writerSchema` resolves null for an id that is no Avro schema, and rejects in an outage. */
  constructor(
    readerSchema: object,
    private readonly writerSchema: SchemaLookup,
  ) {
    this.reader = avro.Type.forSchema(readerSchema as avro.Schema, { wrapUnions: false });
  }

  /**
   * Returns plain data, or a promise of it when a schema must be fetched first. Fails with BadInput, or with the
   * very error of `writerSchema`, after which the record can be tried again.
   */
  decode(value: Buffer | null): unknown {
    if (value === null || value.length === 0) throw new BadInput('empty-record', 'the record has no value');
    if (value.length > LIMITS.recordBytes) throw overLimit('the record', LIMITS.recordBytes, 'bytes');
    if (value[0] === GUID_MAGIC_BYTE && value.length >= GUID_HEADER_BYTES) {
      const guid = value.toString('hex', 1, GUID_HEADER_BYTES).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
      return this.decodeAvro(guid, value.subarray(GUID_HEADER_BYTES));
    }
    if (value[0] !== MAGIC_BYTE) return parseJson(value);
    if (value.length < HEADER_BYTES)
      throw new BadInput('invalid-avro', 'the Avro record is truncated in its schema id');

    const id = value.readInt32BE(1);
    // A registry may answer a negative id with an error, which would pass for an outage.
    if (id < 0) throw unknownSchema(id);
    return this.decodeAvro(id, value.subarray(HEADER_BYTES));
  }

  private decodeAvro(id: SchemaId, payload: Buffer): unknown {
    const decode = this.decoders.get(id);
    return decode ? decode(payload) : this.fetchOnce(id).then((fetched) => fetched(payload));
  }

  private fetchOnce(id: SchemaId): Promise<Decode> {
    const fetch = this.fetching.get(id) ?? this.fetch(id).finally(() => this.fetching.delete(id));
    this.fetching.set(id, fetch);
    return fetch;
  }

  private async fetch(id: SchemaId): Promise<Decode> {
    const schema = await this.writerSchema(id);
    // Not cached: the id may be registered a moment later.
    if (schema === null) throw unknownSchema(id);
    const decode = createDecode(this.reader, schema, id);
    this.decoders.set(id, decode);
    return decode;
  }
}

const unknownSchema = (id: SchemaId) => new BadInput('unknown-schema', `the registry has no Avro schema with id ${id}`);

function createDecode(reader: avro.Type, schema: object, id: SchemaId): Decode {
  let guard: (payload: Buffer) => void;
  let resolver: avro.Resolver;
  try {
    const writer = avro.Type.forSchema(schema as avro.Schema, { wrapUnions: 'auto' });
    guard = createGuard(writer);
    // The Avro specification matches records by their unqualified names.
    resolver = reader.createResolver(writer, { ignoreNamespaces: true });
  } catch (error) {
    const message = `schema ${id} cannot be read as ${reader.name}: ${causeOf(error, 120)}`;
    return () => {
      throw new BadInput('incompatible-schema', message);
    };
  }
  return (payload) => {
    guard(payload);
    try {
      return toPlain(reader.fromBuffer(payload, resolver));
    } catch (error) {
      throw new BadInput('invalid-avro', `the Avro record cannot be read: ${causeOf(error)}`);
    }
  };
}

const causeOf = (error: unknown, length?: number) =>
  excerpt(error instanceof Error ? error.message : String(error), length);

/** avsc gives instances of its own classes, whose methods would pass for fields. */
function toPlain(value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Buffer.isBuffer(value)) return value;
  if (Array.isArray(value)) return value.map(toPlain);
  const plain: Record<string, unknown> = { ...value };
  for (const key in plain) {
    if (typeof plain[key] === 'object') plain[key] = toPlain(plain[key]);
  }
  return plain;
}
