import avro from 'avsc';
import { required } from '../collections.js';
import { BadInput, type BadInputReason } from '../input/bad-input.js';
import { isInbox, schemaOf, type Topic, type TopicValues } from './topics.js';

/** Resolves null for an id or a GUID that the registry does not know, and rejects while the registry is down. */
export type SchemaLookup = (id: number | string) => Promise<object | null>;

const HEADER_BYTES = 5;
const SLAB_BYTES = 256 * 1024;
const BRANCH_PREFIX = 'bookoutbound.internal.';

function typeFor(schema: object): avro.Type {
  return avro.Type.forSchema(schema as avro.Schema, { wrapUnions: 'auto', omitRecordMethods: true });
}

const types = new Map<Topic, avro.Type>();

function typeOf(topic: Topic): avro.Type {
  let type = types.get(topic);
  if (!type) types.set(topic, (type = typeFor(schemaOf(topic))));
  return type;
}

/**
 * Registry-framed Avro. It decodes only what the service itself wrote:
 * what upstream services write goes through the guarded decoder in src/input/.
 */
export class Codec {
  private slab = Buffer.alloc(0);
  private used = 0;
  private readonly resolvers = new Map<string, avro.Resolver>();

  constructor(
    private readonly schemaIds: Partial<Record<Topic, number>>,
    readonly lookUpSchema: SchemaLookup,
  ) {}

  encode<Name extends Topic>(topic: Name, value: TopicValues[Name]): Buffer {
    const type = typeOf(topic);
    const datum = isInbox(topic) ? wrapBody(value as Envelope) : value;
    // Records share a slab, since an allocation costs more than encoding a log row.
    let end = type.encode(datum, this.slab, this.used + HEADER_BYTES);
    if (end < 0) {
      this.slab = Buffer.allocUnsafe(Math.max(SLAB_BYTES, this.slab.length - this.used - end));
      this.used = 0;
      end = type.encode(datum, this.slab, HEADER_BYTES);
    }
    const bytes = this.slab.subarray(this.used, end);
    this.used = end;
    bytes[0] = 0;
    bytes.writeInt32BE(required<number>(this.schemaIds[topic], 'schema id'), 1);
    return bytes;
  }

  /** Returns a promise only when it has to ask the registry. */
  decode<Name extends Topic>(topic: Name, bytes: Buffer | null): TopicValues[Name] | Promise<TopicValues[Name]> {
    if (!bytes || bytes.length < HEADER_BYTES || bytes[0] !== 0) {
      throw new BadInput('invalid-avro', 'The record is not registry-framed Avro.');
    }
    const id = bytes.readInt32BE(1);
    const resolver = id === this.schemaIds[topic] ? undefined : (this.resolvers.get(`${topic}/${id}`) ?? null);
    if (resolver === null) return this.learn(topic, id).then(() => this.decode(topic, bytes));
    try {
      const value: unknown = typeOf(topic).fromBuffer(bytes.subarray(HEADER_BYTES), resolver);
      return (isInbox(topic) ? unwrapBody(value as WrappedEnvelope) : value) as TopicValues[Name];
    } catch {
      throw unreadable(topic, 'invalid-avro', `The record does not fit schema ${id}.`);
    }
  }

  private async learn(topic: Topic, id: number): Promise<void> {
    const schema = await this.lookUpSchema(id);
    if (!schema) throw unreadable(topic, 'unknown-schema', `The registry has no Avro schema with id ${id}.`);
    try {
      this.resolvers.set(`${topic}/${id}`, typeOf(topic).createResolver(typeFor(schema)));
    } catch {
      throw unreadable(topic, 'incompatible-schema', `Schema ${id} cannot be read as a record of this topic.`);
    }
  }
}

/** A framed record in an inbox is ours. The fault is then the registry's, and the record must wait until that is mended. */
function unreadable(topic: Topic, reason: BadInputReason, message: string): Error {
  return isInbox(topic) ? new Error(message) : new BadInput(reason, message);
}

// avsc writes the branch of a union as { fullName: value }. The rules prefer a `kind` field.
type Envelope = { sender: string; number: number; body: { kind: string } };
type WrappedEnvelope = { sender: string; number: number; body: Record<string, object> };

function wrapBody({ sender, number, body }: Envelope): WrappedEnvelope {
  return { sender, number, body: { [BRANCH_PREFIX + body.kind]: body } };
}

function unwrapBody({ sender, number, body }: WrappedEnvelope): Envelope {
  const [name, fields] = required(Object.entries(body)[0], 'message body');
  return { sender, number, body: { kind: name.slice(BRANCH_PREFIX.length), ...fields } };
}
