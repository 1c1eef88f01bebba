import { expect } from 'chai';
import { BSON } from 'mongodb';
import { recover } from '../../apps/operations/restore/recover.js';
import { connect } from '../../src/client/index.js';
import { json } from '../support/bad-records.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { until } from '../support/until.js';
import { backUp, expectSound, failureOf, openWithPlatform, quietly } from './maintenance/support.js';

const book = newIsbn();
const order = (id, name, fields = {}) =>
  reserve(
    id,
    { [book]: 1 },
    { autoConfirm: true, address: { recipient: name, line1: `${name} Lane` }, shipping: { note: name }, ...fields },
  );

/** The collections that have this text anywhere, binary fields included. */
async function tracesOf({ db }, name) {
  const found = [];
  for (const collection of await db.collections()) {
    const documents = await collection.find().toArray();
    if (documents.some((document) => Buffer.from(BSON.serialize(document)).includes(name)))
      found.push(collection.collectionName);
  }
  return found.sort();
}

const untilGone = (system, name) => until(`${name} is gone`, async () => (await tracesOf(system, name)).length === 0);

async function ship(system, ...commands) {
  await system.send(...commands);
  for (const { requestId } of commands) await system.untilState(requestId, 'shipped');
  await system.caughtUp();
}

describe('erasing an address', () => {
  let system, service;
  before(async () => {
    system = await openWithPlatform();
    service = await system.run();
    await system.stock(copiesOf(book, 20));
  });
  after(() => system.close());

  it('leaves no trace after the command line, in dead letters neither, and a repeat brings none back', async () => {
    const bad = [
      { key: 'wrong key', value: json({ ...order('a', '王小明'), lines: [] }) },
      { key: 'a', value: Buffer.from('{"recipient": "王小明", cut short') },
      { key: 'never valid', value: json({ ...order('never valid', '王小明'), source: 'shop', fill: 'some' }) },
    ];
    await system.gateway.sendBytes('commands', bad);
    await ship(system, order('a', '王小明'), order('b', '王小明'), order('c', 'Stays'));
    expect(await tracesOf(system, '王小明')).to.eql(['deadLetters', 'packages', 'requests']);

    const mistyped = await system.cli(['erase', 'a', 'nothing']);
    expect([mistyped.code, mistyped.stderr]).to.eql([1, 'There is no request "nothing". Nothing was sent.\n']);
    const { code, stderr } = await system.cli(['erase', 'a', 'b', 'never valid']);
    expect(code, stderr).to.equal(0);
    await untilGone(system, '王小明');

    await system.gateway.sendBytes('commands', [bad[0]]);
    await ship(system, order('a', '王小明'));
    expect(await tracesOf(system, '王小明')).to.eql([]);
    expect(await system.ordersOf('a')).to.have.length(1);
    expect(await tracesOf(system, 'Stays')).to.eql(['packages', 'requests']);
    await expectSound(system);
  });

  it('reaches the reason for a return and a dismissed letter, and leaves no digest to guess against', async () => {
    const { address } = order('', 'Returner');
    await system.send(order('returned', 'First home', { autoConfirm: false }));
    const amend = { command: 'amend', requestId: 'returned', commandId: 'move', address };
    await system.send(amend, { command: 'confirm', requestId: 'returned', attempt: 1 });
    const [sn] = (await system.untilState('returned', 'shipped')).lines[0].sns;
    await system.stock([{ operation: 'restock', sn, isbn: book, reason: 'Returner did not like it' }]);
    await system.gateway.sendBytes('commands', [{ key: 'names nobody', value: Buffer.from('{"to": "Returner') }]);
    await system.caughtUp();
    expect(await tracesOf(system, 'Returner')).to.eql(['deadLetters', 'movements', 'packages', 'requests']);
    expect(JSON.stringify(await system.read('log'))).not.to.include('Returner');
    const { terms, answers } = await system.stored('returned');

    const letter = await system.db.collection('deadLetters').findOne({ key: Buffer.from('names nobody') });
    expect((await system.cli(['dead-letters', 'dismiss', letter._id])).code).to.equal(0);
    await system.send({ command: 'erase', requestId: 'returned' });
    await untilGone(system, 'Returner');
    const { version } = await system.show('returned');
    await system.send(order('returned', 'First home', { autoConfirm: false }), amend);
    expect((await system.show('returned')).version).to.equal(version);
    await system.send({ ...amend, commandId: 'too late' });
    await system.caughtUp();
    for (const { digest } of [terms, answers.find(({ commandId }) => commandId === 'move')])
      expect(await tracesOf(system, digest)).to.eql([]);
  });

  it('reaches the reason for a return that comes later', async () => {
    await ship(system, order('late', 'Late'));
    const [sn] = (await system.show('late')).lines[0].sns;
    await system.send({ command: 'erase', requestId: 'late' });
    await system.stock([{ operation: 'restock', sn, isbn: book, reason: 'Latecomer sent it back' }]);
    await untilGone(system, 'Latecomer');
  });

  it('is answered over HTTP and to the client, and refused while the request is live', async () => {
    await ship(system, order('http', 'Over HTTP'), order('client', 'By client'));
    await system.send(order('live', 'Live', { autoConfirm: false }));
    const post = (id) =>
      fetch(`${service.url}/v1/requests/${id}/erase?wait=30s`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: '{}',
      });
    const [done, refused] = [await post('http'), await post('live')];
    expect([done.status, refused.status]).to.eql([200, 409]);
    expect((await done.json()).erasedAt).to.be.a('string');

    const outbound = await connect({ settings: system.env });
    try {
      const erase = async (requestId) => (await outbound.erase({ requestId, commandId: 'forget' })).outcome();
      expect(await erase('client')).to.include({ type: 'erased', state: 'shipped' });
      expect(await erase('client')).to.include({ type: 'erased' });
      expect(await failureOf(erase('live'))).to.include('not-finished');
    } finally {
      await outbound.close();
    }
    for (const name of ['Over HTTP', 'By client']) await untilGone(system, name);
  });

  it('is applied again by a recovery, whether the backup has the request or not', async () => {
    await ship(system, order('old', 'In backup'));
    await system.send(order('again', 'Again', { autoConfirm: false, shipping: { note: 'Side door' } }));
    await system.send({ command: 'cancel', requestId: 'again', attempt: 1 });
    await system.untilState('again', 'cancelled');
    await service.stop();
    const restore = await backUp(system);
    const second = await system.run();
    await ship(system, order('new', 'After backup'), order('anew', 'Old home'));
    await system.send(order('undone', 'Undone', { autoConfirm: false }));
    await system.send({ command: 'cancel', requestId: 'undone', attempt: 1 });
    await system.untilState('undone', 'cancelled');
    await system.send(...['old', 'new', 'undone', 'again'].map((requestId) => ({ command: 'erase', requestId })));
    await system.send({ command: 'reoutbound', requestId: 'again', attempt: 1, address: order('', 'Moved').address });
    await system.caughtUp();
    await second.stop();

    await restore();
    await recover(system.config, quietly);
    await system.run();
    for (const id of ['new', 'anew']) await system.untilState(id, 'shipped');
    await system.caughtUp();
    for (const name of ['In backup', 'After backup', 'Undone', 'Side door']) await untilGone(system, name);
    expect(await tracesOf(system, 'Old home')).to.eql(['packages', 'requests']);
    await expectSound(system);
  });
});

describe('OUTBOUND_ERASE_AFTER', () => {
  let system;
  before(async () => (system = await openWithPlatform()));
  after(() => system.close());

  it('erases what ended before it was set and what ends later, and no live request', async () => {
    const first = await system.run();
    await system.stock(copiesOf(book, 3));
    await ship(system, order('before', 'Before'));
    await system.send(order('live', 'Live', { autoConfirm: false }));
    await first.stop();

    system.spawnWorker([], { OUTBOUND_ERASE_AFTER: '1s' });
    await untilGone(system, 'Before');
    await ship(system, order('later', 'Later'));
    await untilGone(system, 'Later');
    expect(await tracesOf(system, 'Live')).to.eql(['requests']);
    expect((await system.show('later')).timeline.at(-1)).to.include({ type: 'erased', actor: 'retention' });
  });
});
