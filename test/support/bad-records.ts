import avro from 'avsc';
import { schemaOf } from '../../src/contract/topics.js';

export const KEY_FIELDS = { commands: 'requestId', stock: 'isbn', callbacks: 'packageId' };

export const json = (value) => Buffer.from(JSON.stringify(value));

export function framed(schemaId: number, ...payload: Buffer[]) {
  const header = Buffer.alloc(5);
  header.writeInt32BE(schemaId, 1);
  return Buffer.concat([header, ...payload]);
}

/** Registers a schema that the topic's own can read, with an array in front that a reader has to skip. */
export async function registerWithArray({ config, gateway }, topic, name: string): Promise<number> {
  const schema = schemaOf(topic) as { fields: object[] };
  const fields = [{ name, type: { type: 'array', items: 'string' } }, ...schema.fields];
  const response = await fetch(`${config.registry.url}/subjects/${gateway.names[topic]}-${name}/versions`, {
    method: 'POST',
    headers: { 'content-type': 'application/vnd.schemaregistry.v1+json' },
    body: JSON.stringify({ schema: JSON.stringify({ ...schema, fields }) }),
  });
  return (await response.json()).id;
}

/** Each way to spoil `good`, a valid JSON record of an input topic, with the reason that its dead letter must give. */
export async function badRecords({ config, gateway }, topic, good) {
  const key = good[KEY_FIELDS[topic]];
  const ownId = await gateway.registry.idOf(topic, gateway.names);
  const arrayId = await registerWithArray({ config, gateway }, topic, 'extra');
  const long = (value) => avro.Type.forSchema('long').toBuffer(value);
  const withProto = Buffer.from(`{"__proto__":{"polluted":true},${JSON.stringify(good).slice(1)}`);
  return [
    { name: 'garbage', reason: 'invalid-json', key, value: Buffer.from([0xff, 0xfe, 0x9c, 0x01, 0x7b]) },
    { name: 'truncated Avro', reason: 'invalid-avro', key, value: framed(ownId, long(7), Buffer.from('res')) },
    { name: 'an unknown schema id', reason: 'unknown-schema', key, value: framed(2_000_000_000, long(0)) },
    { name: 'a huge declared array', reason: 'invalid-avro', key, value: framed(arrayId, long(2 ** 40), long(0)) },
    { name: 'a null value', reason: 'empty-record', key, value: null },
    { name: 'a wrong key', reason: 'wrong-key', key: 'something-else', value: json(good) },
    { name: 'a missing key', reason: 'missing-key', key: null, value: json(good) },
    {
      name: 'an operator object for an id',
      reason: 'invalid-field',
      key,
      value: json({ ...good, [topic === 'stock' ? 'sn' : KEY_FIELDS[topic]]: { $ne: null } }),
    },
    { name: '__proto__ as a key', reason: 'invalid-field', key, value: withProto },
  ];
}
