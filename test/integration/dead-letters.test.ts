import { once } from 'node:events';
import { createServer } from 'node:http';
import avro from 'avsc';
import { expect } from 'chai';
import { partitionOf } from '../../src/contract/partitioner.js';
import { schemaOf } from '../../src/contract/topics.js';
import { messageOf } from '../../src/errors.js';
import { Writer } from '../../src/kafka/writer.js';
import { findDeadLetter, listDeadLetters, replayDeadLetter } from '../../apps/operations/queries/dead-letters.js';
import { listFlags } from '../../processors/dispatch/flags.js';
import { traceCopy } from '../../apps/operations/queries/trace.js';
import { badRecords, framed, json, KEY_FIELDS, registerWithArray } from '../support/bad-records.js';
import { newIsbn, reserve } from '../support/books.js';
import { testStack } from '../support/stack.js';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';

/** Stands in front of the registry, and fails in the way that `outage` names. */
async function startRegistryProxy(registryUrl: string) {
  const proxy = { outage: null as 'reset' | number | null, failed: 0, url: '', close: () => {} };
  const server = createServer(async (request, response) => {
    if (proxy.outage !== null) {
      proxy.failed++;
      return void (proxy.outage === 'reset' ? request.socket.destroy() : response.writeHead(proxy.outage).end('Away'));
    }
    const body = request.method === 'POST' ? Buffer.concat(await request.toArray()) : undefined;
    const headers = { 'content-type': 'application/vnd.schemaregistry.v1+json' };
    const answer = await fetch(registryUrl + request.url, { method: request.method, headers, body });
    response.writeHead(answer.status, headers).end(await answer.text());
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  proxy.url = `http://127.0.0.1:${server.address().port}`;
  proxy.close = () => server.close().closeAllConnections();
  return proxy;
}

describe('bad records on the input topics', () => {
  const book = newIsbn();
  let system, db, proxy, writer;

  before(async () => {
    proxy = await startRegistryProxy((await testStack()).env().OUTBOUND_REGISTRY_URL);
    system = await openSystem({ OUTBOUND_REGISTRY_URL: proxy.url });
    ({ db } = system);
    writer = new Writer(system.gateway.kafka);
    await system.run();
  });
  after(async () => {
    await writer.close();
    await system.close();
    proxy.close();
  });

  // For each topic: a good record with a name, and whether the record of that name has had its effect.
  const TOPICS = {
    commands: {
      good: (name) => reserve(name, { [book]: 1_000 }),
      tookEffect: async (name) => (await system.show(name))?.state === 'rejected',
    },
    stock: {
      good: (name) => ({ sn: name, isbn: book }),
      tookEffect: async (name) => (await traceCopy(db, name)) !== null,
    },
    callbacks: {
      good: (name) => ({ callbackId: name, packageId: name, orderId: 'order', type: 'cancelled' }),
      tookEffect: async (name) => (await listFlags(db)).some(({ packageId }) => packageId === name),
    },
  };
  const goodRecord = (topic, name) => {
    const value = TOPICS[topic].good(name);
    return { key: value[KEY_FIELDS[topic]], value: json(value) };
  };
  const untilEffect = (topic, name) => until(`${name} took effect`, () => TOPICS[topic].tookEffect(name));

  /** Returns the offset of the first. */
  async function append(topic, partition, records) {
    const name = system.gateway.names[topic];
    const [last] = await writer.send(records.map(({ key, value }) => ({ topic: name, partition, key, value })));
    return last.offset - records.length + 1;
  }
  const lettersOf = async (topic) =>
    (await listDeadLetters(db, { all: true })).filter((letter) => letter.topic === system.gateway.names[topic]);
  const letterAt = (topic, partition, offset) =>
    until(`${topic}/${partition}@${offset} is a dead letter`, async () =>
      (await lettersOf(topic)).find((letter) => letter.partition === partition && letter.offset === offset),
    );

  for (const topic of Object.keys(TOPICS)) {
    describe(topic, () => {
      const PARTITION = 1;
      const letters = {};
      let bad, first;

      before(async () => {
        bad = await badRecords(system, topic, TOPICS[topic].good(`${topic}-spoilt`));
        const mixed = bad.flatMap((record, index) => [goodRecord(topic, `${topic}-${index}`), record]);
        first = await append(topic, PARTITION, [...mixed, goodRecord(topic, `${topic}-${bad.length}`)]);
        for (const [index, { name }] of bad.entries()) {
          letters[name] = await letterAt(topic, PARTITION, first + 2 * index + 1);
        }
      });

      it('handles the good records around them, whichever partition they belong to', async () => {
        for (let index = 0; index <= bad.length; index++) await untilEffect(topic, `${topic}-${index}`);
        expect(await lettersOf(topic)).to.have.length(bad.length);
        expect(await TOPICS[topic].tookEffect(`${topic}-spoilt`)).to.equal(false);
        expect({}).not.to.have.property('polluted');
      });

      it('keeps each with its bytes, origin and cause, in MongoDB and on the topic', async () => {
        const published = await until('all are published', async () => {
          const byId = new Map((await system.read('deadLetters')).map((letter) => [letter.id, letter]));
          return bad.every(({ name }) => byId.has(letters[name].id)) && byId;
        });
        for (const { name, reason, key, value } of bad) {
          const letter = await findDeadLetter(db, letters[name].id);
          const { id, offset, detail } = letter;
          expect([letter.reason, letter.key?.text ?? null, letter.value?.base64], name).to.deep.equal([
            reason,
            key,
            value?.toString('base64'),
          ]);
          expect(detail, name).to.have.length.above(10);
          expect({ ...published.get(id) }, name).to.deep.include({
            partition: PARTITION,
            offset,
            reason,
            detail,
            value,
          });
        }
      });

      it('replays one with a wrong key under the right one, once', async () => {
        const { id } = letters['a wrong key'];
        expect((await replayDeadLetter(system.deployment, id)).resolvedAt).to.be.a('string');
        await untilEffect(topic, `${topic}-spoilt`);
        expect(await replayDeadLetter(system.deployment, id).catch(messageOf)).to.include('replayed or dismissed');
      });

      it('replays a corrected value', async () => {
        await replayDeadLetter(system.deployment, letters['garbage'].id, goodRecord(topic, `${topic}-mended`).value);
        await untilEffect(topic, `${topic}-mended`);
      });

      it('makes a new dead letter of a replay that is still bad', async () => {
        const { id } = letters['a null value'];
        await replayDeadLetter(system.deployment, id);
        const again = await until('it is back', async () =>
          (await lettersOf(topic)).find(({ reason, resolvedAt }) => reason === 'empty-record' && !resolvedAt),
        );
        expect(again.id).not.to.equal(id);
      });
    });
  }

  describe('after all those', () => {
    it('also refuses an invalid command by an event, when its request id can be read', async () => {
      const offset = await append('commands', 0, [{ key: 'invalid', value: json(reserve('invalid', { [book]: -1 })) }]);
      const { detail } = await letterAt('commands', 0, offset);
      const event = await until('it is refused', async () =>
        (await system.read('events')).find(({ requestId }) => requestId === 'invalid'),
      );
      expect(event).to.include({ type: 'command-refused', detail });
    });

    it('forwards a stock record on the wrong partition, under another spelling of its ISBN', async () => {
      const isbn = '9780306406157';
      const record = { key: '0-306-40615-2', value: json({ sn: 'respelt', isbn: 'ISBN 978-0-306-40615-7' }) };
      await append('stock', (partitionOf(isbn, 4) + 1) % 4, [record]);
      await untilEffect('stock', 'respelt');
      await system.send(reserve('wants-respelt', { [isbn]: 1 }));
      expect((await system.untilState('wants-respelt', 'reserved')).lines[0].sns).to.deep.equal(['respelt']);
    });

    it('waits out an outage of the registry, and makes no dead letter', async () => {
      const before = (await lettersOf('stock')).length;
      const schema = schemaOf('stock') as { fields: { name: string }[] };
      const operation = Object.fromEntries(schema.fields.map(({ name }) => [name, null]));
      const payload = avro.Type.forSchema(schema).toBuffer({
        ...operation,
        operation: 'receive',
        sn: 'patient',
        isbn: book,
      });
      // The worker has never seen this schema, so it must ask.
      const id = await registerWithArray(system, 'stock', 'unseen');
      proxy.outage = 'reset';
      try {
        await append('stock', 0, [{ key: book, value: framed(id, Buffer.from([0]), payload) }]);
        for (const outage of ['reset', 503, 404, 401]) {
          Object.assign(proxy, { outage, failed: 0 });
          await until(`the worker met ${outage}`, () => proxy.failed > 0);
        }
        expect(await traceCopy(db, 'patient')).to.equal(null);
      } finally {
        proxy.outage = null;
      }
      await untilEffect('stock', 'patient');
      expect(await lettersOf('stock')).to.have.length(before);
    });

    it('refuses to replay one from an inbox or one that was cut short', async () => {
      const inbox = system.deployment.topics.packing;
      await writer.send([{ topic: inbox, partition: 0, key: null, value: Buffer.from('noise') }]);
      const { id } = await until('it is a dead letter', async () =>
        (await listDeadLetters(db)).find(({ topic }) => topic === inbox),
      );
      expect(await replayDeadLetter(system.deployment, id).catch(messageOf)).to.include('an inbox');

      const cut = (await lettersOf('stock')).find(({ resolvedAt }) => !resolvedAt);
      await db.collection('deadLetters').updateOne({ _id: cut.id }, { $set: { truncated: true } });
      expect(await replayDeadLetter(system.deployment, cut.id).catch(messageOf)).to.include('too large');
      expect((await findDeadLetter(db, cut.id)).resolvedAt).to.equal(null);
    });

    it('lists, shows, replays and dismisses from the command line', async () => {
      const offset = await append('stock', 2, [{ key: book, value: Buffer.from('\x1b[2Jnoise') }]);
      const { id } = await letterAt('stock', 2, offset);
      const [listed, shown] = await Promise.all([
        system.cli(['dead-letters', 'list', '--json']),
        system.cli(['dead-letters', 'show', id]),
      ]);
      expect(listed.json()[0]).to.include({ id, reason: 'invalid-json', offset });
      expect(shown.stdout).to.include('\\u001b[2Jnoise').and.not.include('\x1b');

      await system.cli(['dead-letters', 'replay', id, '--value', '-'], JSON.stringify({ sn: 'typed', isbn: book }));
      await untilEffect('stock', 'typed');
      const [other] = await listDeadLetters(db);
      const dismissed = await system.cli(['dead-letters', 'dismiss', 'no-such-id', other.id]);
      expect([dismissed.code, dismissed.stdout]).to.deep.equal([1, `${other.id}  dismissed\n`]);
      expect((await listDeadLetters(db)).map((letter) => letter.id))
        .not.to.include(id)
        .and.not.include(other.id);
    });

    it('lists and resolves flags from the command line', async () => {
      const [flag] = (await system.cli(['flags', 'list', '--json'])).json();
      expect(flag).to.include({ reason: 'unknown-order', resolvedAt: null });
      expect((await system.cli(['flags', 'resolve', flag.id, '--json'])).json()[0].resolvedAt).to.be.a('string');
      expect((await listFlags(db)).map(({ id }) => id)).not.to.include(flag.id);
    });
  });
});
