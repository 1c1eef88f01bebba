import { once } from 'node:events';
import { createServer } from 'node:http';
import avro from 'avsc';
import { expect } from 'chai';
import { topicNames } from '../../src/contract/topics.js';
import { BadInput } from '../../src/input/bad-input.js';
import { RecordDecoder } from '../../src/input/record.js';
import { Registry } from '../../src/kafka/registry.js';
import { failureOf, mockServer, testConfig } from './support.js';

describe('registering a schema', () => {
  let server;

  async function register(statusOfCall) {
    server = await mockServer((socket, number) =>
      socket.once('data', () => socket.end(`HTTP/1.1 ${statusOfCall(number)} Answer\r\nconnection: close\r\n\r\n`)),
    );
    const registry = new Registry({ url: `http://127.0.0.1:${server.port}`, credentials: null });
    await registry.register('deadLetters', topicNames(null));
  }

  afterEach(() => server.close());

  for (const status of [409, 500]) {
    it(`gets past a ${status} that was only a race`, async () => {
      await register((number) => (number === 0 ? status : 200));
      expect(server.sockets.length).to.be.above(1);
    });
  }

  it('reports a lasting failure', async () => {
    expect((await failureOf(register(() => 500))).message).to.include('answered 500');
  });

  it('calls a lasting conflict incompatible', async () => {
    expect((await failureOf(register(() => 409))).message).to.include('not compatible');
  });
});

const PLACE = { type: 'record', name: 'Place', namespace: 'shop', fields: [{ name: 'city', type: 'string' }] };
const order = (place) => ({
  type: 'record',
  name: 'Order',
  fields: [
    { name: 'from', type: place },
    { name: 'to', type: 'shop.Place' },
  ],
});
const ORDER = { from: { city: 'Here' }, to: { city: 'There' } };
const PAYLOAD = avro.Type.forSchema(order(PLACE)).toBuffer(ORDER);
const byId = (id) => Buffer.concat([Buffer.from(id.toString(16).padStart(10, '0'), 'hex'), PAYLOAD]);
const GUID = '00112233-4455-6677-8899-aabbccddeeff';
const BY_GUID = Buffer.concat([Buffer.from(`01${GUID.replaceAll('-', '')}`, 'hex'), PAYLOAD]);

async function decoderOn(registry, names) {
  const decoder = new RecordDecoder(order(PLACE), (await registry.codecFor(['commands'], names)).lookUpSchema);
  return async (value) => decoder.decode(value);
}

describe('a registry with ACLs, references and GUIDs', () => {
  let server, answers, registry, decode;
  const found = (schema, ...references) => [
    200,
    { schema: JSON.stringify(schema), references: references.map((subject) => ({ subject, version: 1 })) },
  ];

  beforeEach(async () => {
    answers = { '/subjects/outbound.commands-value': [200, { id: 1 }], '/schemas/ids/1': found('string') };
    server = createServer((request, response) => {
      const [status, body] = answers[request.url.split('?')[0]] ?? [403, { error_code: 403, message: 'No such right' }];
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    registry = new Registry({ url: `http://127.0.0.1:${server.address().port}`, credentials: null });
    decode = await decoderOn(registry, topicNames(null));
  });
  afterEach(() => server.close().closeAllConnections());

  it('makes bad input of an id that it forbids, and an outage of forbidding everything', async () => {
    expect(await failureOf(decode(byId(2))))
      .to.be.instanceOf(BadInput)
      .and.include({ reason: 'unknown-schema' });
    answers = {};
    const outage = await failureOf(decode(byId(3)));
    expect(outage).not.to.be.instanceOf(BadInput);
    expect(outage.message).to.include('asked for /schemas/ids/3, it answered 403 "No such right"');
  });

  it('has its reason for refusing a schema passed on', async () => {
    for (const status of [409, 422]) {
      answers['/subjects/outbound-log-value/versions'] = [status, { message: 'Field x has no default' }];
      expect((await failureOf(registry.register('log', topicNames(null)))).message).to.include(
        'Field x has no default',
      );
    }
  });

  it('is asked for what a schema refers to, and for what that refers to', async () => {
    const city = { type: 'enum', name: 'shop.Unused', symbols: ['A'] };
    answers['/schemas/ids/2'] = found(order('shop.Place'), 'place', 'unused');
    answers['/subjects/place/versions/1'] = found(PLACE, 'unused', 'place');
    answers['/subjects/unused/versions/1'] = found(city);
    expect(await decode(byId(2))).to.eql(ORDER);
  });

  it('makes bad input of a reference to nothing, and waits for one that it cannot give just now', async () => {
    answers['/schemas/ids/2'] = found(order('shop.Place'), 'place');
    answers['/subjects/place/versions/1'] = [503, {}];
    expect(await failureOf(decode(byId(2)))).not.to.be.instanceOf(BadInput);
    answers['/subjects/place/versions/1'] = [404, { error_code: 40401 }];
    const { reason, message } = await failureOf(decode(byId(2)));
    expect(reason).to.equal('incompatible-schema');
    expect(message).to.include('shop.Place');
  });

  it('is asked for a schema by its GUID', async () => {
    answers[`/schemas/guids/${GUID}`] = found(order(PLACE));
    expect(await decode(BY_GUID)).to.eql(ORDER);
  });
});

describe('a real registry that knows no GUIDs', () => {
  it('makes bad input of one, and not an outage', async () => {
    const config = await testConfig();
    const [registry, names] = [new Registry(config.registry), topicNames(config.namespace)];
    await registry.register('commands', names);
    const decode = await decoderOn(registry, names);
    expect(await failureOf(decode(BY_GUID))).to.include({ reason: 'unknown-schema' });
  });
});
