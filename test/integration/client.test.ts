import { expect } from 'chai';
import { unknownRequest } from '../../processors/requests/request.js';
import { eventsFor } from '../../processors/requests/rules/events.js';
import { connect, OutboundError } from '../../src/client/index.js';
import { Writer } from '../../src/kafka/writer.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { runProgram } from '../support/programs.js';
import { withAdmin } from '../support/kafka-admin.js';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';

async function failureOf(promise) {
  const error = await promise.then(
    () => expect.fail('It should have been rejected.'),
    (thrown) => thrown,
  );
  expect(error).to.be.instanceOf(OutboundError);
  return error;
}
const reasonOf = async (promise) => (await failureOf(promise)).reason;

describe('the client', () => {
  let system, service, client;
  const open = (options = {}) => connect({ settings: system.env, source: 'shop', timeoutMs: 60_000, ...options });

  async function stocked(count = 1) {
    const book = newIsbn();
    await client.receive(copiesOf(book, count));
    return book;
  }

  /** The events that a subscription gives, up to the first that `isLast`. */
  async function take(subscription, isLast) {
    const events = [];
    for await (const event of subscription) if (events.push(event) && isLast(event)) break;
    return events;
  }

  before(async () => {
    system = await openSystem();
    client = await open();
  });
  after(async () => {
    await client?.close();
    await system?.close();
  });

  it('lets a caller that timed out learn what happened, in each of three ways', async () => {
    const command = reserve('late', { [newIsbn()]: 1 });
    const sent = await client.reserve(command);
    expect(await reasonOf(sent.outcome('reserved', { timeoutMs: 20 }))).to.equal('timeout');
    expect(await client.lookUp('late')).to.equal(null);

    service = await system.run();
    expect(await reasonOf(sent.outcome())).to.equal('out-of-stock');
    const restarted = await open();
    try {
      expect(await restarted.lookUp('late')).to.include({ state: 'rejected', attempt: 1, reason: 'out-of-stock' });
      const { event } = await failureOf((await restarted.reserve(command)).outcome());
      expect(event.lines[0].shortage.missing).to.equal(1);
    } finally {
      await restarted.close();
    }
  });

  it('takes a request through every command', async () => {
    const [book, requestId] = [await stocked(), 'life/书'];
    const { lines } = await (await client.reserve(reserve(requestId, { [book]: 1 }))).outcome();
    expect(lines[0].sns).to.eql([`${book}-00001`]);
    expect((await (await client.cancel({ requestId, attempt: 1 })).outcome()).state).to.equal('cancelled');
    expect((await client.lookUp(requestId)).lines[0].sns).to.eql([]);
    for (const time of ['first', 'repeated']) {
      const again = await client.reoutbound({ requestId, attempt: 1 });
      expect(await again.outcome(), time).to.deep.include({ state: 'reserved', attempt: 2, lines });
    }
    const confirm = await client.confirm({ requestId, attempt: 2 });
    expect((await confirm.outcome()).state).to.equal('pending-merge');
    const { packages } = await confirm.outcome('shipped');
    expect(packages[0].trackingNumbers).to.have.length(1);
    expect(await client.lookUp(requestId)).to.deep.include({ state: 'shipped', lines, packages });
    expect(await reasonOf((await client.cancel({ requestId, attempt: 2 })).outcome())).to.equal('already-shipped');
  });

  it('does not miss an outcome that came before it was awaited', async () => {
    const sent = await client.reserve(reserve('quick', { [await stocked()]: 1 }, { autoConfirm: true }));
    await system.untilState('quick', 'shipped');
    await system.atRest('quick');
    expect([(await sent.outcome()).type, (await sent.outcome('shipped')).type]).to.eql(['reserved', 'shipped']);
  });

  it('gives a repeated reserve its copies, when the request has moved on', async () => {
    const command = reserve('moved-on', { [await stocked()]: 1 }, { autoConfirm: true });
    service.simulator.setBehaviour({ shipAfterMs: null });
    const sent = await client.reserve(command);
    await sent.outcome('ordered');
    expect((await (await client.reserve(command)).outcome()).lines).to.eql((await sent.outcome()).lines);
    service.simulator.setBehaviour({});
  });

  it('rejects with the reason of a refusal', async () => {
    const book = await stocked(3);
    const rivals = await Promise.all([1, 2].map((count) => client.reserve(reserve('rivals', { [book]: count }))));
    const results = await Promise.allSettled(rivals.map((sent) => sent.outcome()));
    expect(results.map(({ value, reason }) => value?.type ?? reason.reason)).to.have.members([
      'reserved',
      'request-id-reused',
    ]);

    const foreign = await client.cancel({ requestId: 'rivals', attempt: 1, source: 'another' });
    expect(await reasonOf(foreign.outcome())).to.equal('other-source');
    const { reason, answers } = await failureOf(
      client.receive([...copiesOf(book, 1, { isbn: newIsbn() }), { sn: 'new', isbn: book }]),
    );
    expect([reason, ...answers.map(({ outcome }) => outcome)]).to.eql(['other-isbn', 'refused', 'applied']);
  });

  it('rejects what is wrong before it sends anything', async () => {
    expect(await reasonOf(client.reserve(reserve('bad', { 123: 1 })))).to.equal('invalid-isbn');
    expect(await reasonOf(client.cancel({ requestId: 'bad' }))).to.equal('missing-field');
    expect(await reasonOf(client.receive([{ sn: 'bad' }]))).to.equal('missing-field');
    for (const cursor of ['nonsense', '0,0,0,999999']) {
      expect(await reasonOf(client.subscribe({ cursor }))).to.equal('invalid-field');
    }
    expect(await reasonOf(open({ nameSpace: 'x' }))).to.equal('invalid-settings');
    expect((await failureOf(open({ namespace: 'never-set-up' }))).message).to.include('outbound setup');
  });

  it('joins the parts of a large event', async () => {
    const book = await stocked(5_200);
    const subscription = await client.subscribe();
    const { lines } = await (await client.reserve(reserve('large', { [book]: 5_200 }))).outcome();
    expect(lines.map(({ sns }) => new Set(sns).size)).to.eql([5_200]);
    const followed = await take(subscription, ({ requestId, type }) => requestId === 'large' && type === 'reserved');
    expect(followed.at(-1).lines).to.eql(lines);
    expect((await system.read('events')).some(({ parts }) => parts > 1)).to.equal(true);
  });

  it('drops repeats from a subscription, also across a resume', async () => {
    const command = reserve('followed', { [await stocked()]: 1 });
    const typesUntil = async (subscription, last) =>
      (await take(subscription, ({ requestId, type }) => requestId === 'followed' && type === last))
        .filter(({ requestId }) => requestId === 'followed')
        .map(({ type }) => type);
    const first = await client.subscribe();
    await (await client.reserve(command)).outcome();
    await (await client.reserve(command)).outcome();
    await (await client.cancel({ requestId: 'followed', attempt: 1 })).outcome();
    const published = (await system.read('events')).filter(({ eventId }) => eventId === 'followed/1.2.1');
    expect(published.length).to.be.above(1);

    expect(await typesUntil(first, 'reserved')).to.eql(['matching', 'reserved']);
    expect(await typesUntil(await client.subscribe({ cursor: first.cursor }), 'cancelled')).to.eql([
      'cancelling',
      'cancelled',
    ]);
    for (const from of ['start', new Date(0)]) {
      const types = await typesUntil(await client.subscribe({ from }), 'cancelled');
      expect(types).to.eql(['matching', 'reserved', 'cancelling', 'cancelled']);
    }
  });

  it('follows partitions that are added, and goes on from the cursor', async () => {
    const grown = await openSystem();
    const other = await open({ settings: grown.env });
    try {
      const subscription = await other.subscribe();
      const topicPartitions = [{ topic: grown.gateway.names.events, count: 6 }];
      await withAdmin(grown.gateway.kafka, (admin) => admin.createPartitions({ topicPartitions }));
      const [event] = eventsFor(
        unknownRequest('late', 5, 0),
        { version: 1, at: 0, type: 'command-refused', state: 'unknown', attempt: 0, source: null },
        2,
      );
      const { names, registry, kafka } = grown.gateway;
      const value = (await registry.codecFor(['events'], names)).encode('events', event);
      const writer = new Writer(kafka);
      await until('the new partition takes a record', () =>
        writer.send([{ topic: names.events, partition: 5, key: 'late', value }]),
      ).finally(() => writer.close());
      expect((await subscription[Symbol.asyncIterator]().next()).value.requestId).to.equal('late');
      expect((await other.subscribe({ cursor: subscription.cursor })).cursor).to.equal('0,0,0,0,0,1');
    } finally {
      await other.close();
      await grown.close();
    }
  });

  it('ends its waits and subscriptions when it is closed', async () => {
    const closing = await open();
    const following = take(await closing.subscribe(), () => false);
    const waiting = reasonOf((await closing.confirm({ requestId: 'never', attempt: 1 })).outcome());
    await closing.close();
    expect(await waiting).to.equal('closed');
    await following;
    expect(await reasonOf(closing.lookUp('never'))).to.equal('closed');
  });

  it('lets a process exit after a failed connect, and after a close with work under way', async () => {
    const input = `
      import { connect } from '${new URL('../../dist/src/client/index.js', import.meta.url)}';
      await connect({ namespace: 'never-set-up' }).catch(({ reason }) => console.log(reason));
      const client = await connect();
      await client.subscribe();
      const early = await client.confirm({ requestId: 'never', attempt: 1 });
      const calls = [
        early.outcome('shipped', { timeoutMs: Infinity }),
        client.receive({ sn: 'unsent', isbn: '${newIsbn()}' }),
        client.subscribe(),
        client.lookUp('never'),
      ];
      const [results] = await Promise.all([Promise.allSettled(calls), client.close()]);
      console.log(...results.map(({ reason }) => reason.reason));`;
    const printed = await runProgram([process.execPath, '--input-type=module'], { env: system.env, input });
    expect(printed).to.equal('unavailable\nclosed closed closed closed\n');
  });
});
