import { expect } from 'chai';
import { range } from '../../../src/collections.js';
import { traceCopy } from '../../../apps/operations/queries/trace.js';
import { recover } from '../../../apps/operations/recovery/recover.js';
import { repartition } from '../../../apps/operations/procedures/repartition.js';
import { openWithScriptedPlatform } from '../../platform/scripted.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../../support/books.js';
import { until } from '../../support/until.js';
import { backUp, expectSound, failingAt, failureOf, KEEP_OPEN, openWithPlatform, quietly, snsOf } from './support.js';

const AUTO = { autoConfirm: true };
const MERGED = { businessType: 'pairs', address: { ...ADDRESS, recipient: 'merged' }, ...AUTO };
const command = (name: string, requestId: string, attempt = 1, more = {}) => ({
  command: name,
  requestId,
  attempt,
  ...more,
});

describe('outbound recover', () => {
  let system: Awaited<ReturnType<typeof openWithPlatform>>;
  beforeEach(async () => {
    const byRecipient = { open: KEEP_OPEN, 'was-open': KEEP_OPEN, merged: KEEP_OPEN, short: { shipShort: 1 } };
    system = await openWithPlatform({ byRecipient });
  });
  afterEach(() => system.close());

  const standing = (ids: string[]) =>
    Promise.all(
      ids.map(async (id) => {
        const request = await system.show(id);
        return { id, state: request.state, attempt: request.attempt, sns: snsOf(request).toSorted() };
      }),
    );

  it('arrives where upstream and the platform are, through interruptions, and makes no order again', async () => {
    const [book, single, returned, fresh, absent, damaged] = range(6).map(() => newIsbn());
    const first = await system.run();
    await system.stock([...copiesOf(book, 30), ...[single, returned, damaged].flatMap((isbn) => copiesOf(isbn, 1))]);
    await system.send(
      reserve('confirmed-later', { [book]: 2 }),
      reserve('let-go', { [single]: 1 }),
      reserve('again', { [book]: 1 }),
      reserve('waiting', { [fresh]: 1 }, { fill: 'backorder', ...AUTO }),
      reserve('was-open', { [book]: 1 }, AUTO),
      reserve('leaves', { [book]: 1 }, MERGED),
      reserve('stays', { [book]: 1 }, MERGED),
    );
    for (const id of ['was-open', 'leaves', 'stays']) await system.untilState(id, 'ordered');
    await system.atRest('confirmed-later', 'let-go', 'again', 'waiting');
    await first.stop();
    const alone = await system.run({ roles: ['requests'] });
    await system.send(reserve('in-flight', { [book]: 3 }, AUTO));
    await alone.stop();
    const restore = await backUp(system);

    const second = await system.run();
    const address = { ...ADDRESS, recipient: 'moved' };
    await system.send(
      command('confirm', 'confirmed-later'),
      command('cancel', 'let-go'),
      command('cancel', 'again'),
      command('reoutbound', 'again', 1, { address }),
      command('confirm', 'again', 2),
      command('cancel', 'leaves'),
      reserve('rejected', { [absent]: 1 }, AUTO),
      reserve('first-buyer', { [returned]: 1 }, AUTO),
      reserve('open', { [book]: 2 }, AUTO),
      reserve('short', { [book]: 2 }, AUTO),
      reserve('split', { [book]: 4 }, { businessType: 'pairs', ...AUTO }),
    );
    await system.atRest('let-go', 'leaves', 'rejected', 'first-buyer');
    await system.stock([
      ...copiesOf(fresh, 1),
      ...copiesOf(absent, 1),
      ...copiesOf(returned, 1, { operation: 'restock', requestId: 'first-buyer' }),
      ...copiesOf(damaged, 1, { operation: 'write-off' }),
    ]);
    await system.send(
      reserve('took-over', { [single]: 1 }, AUTO),
      reserve('second-buyer', { [returned]: 1 }, AUTO),
      reserve('joins', { [book]: 1 }, MERGED),
    );
    await system.platform.intervene((await system.ordersOf('was-open'))[0].packageId, 'ship');
    const shipped = [
      'confirmed-later',
      'again',
      'waiting',
      'was-open',
      'in-flight',
      'split',
      'took-over',
      'second-buyer',
    ];
    for (const id of shipped) await system.untilState(id, 'shipped');
    for (const id of ['open', 'stays', 'joins']) await system.untilState(id, 'ordered');
    await system.untilState('short', 'partially-shipped');
    await second.stop();
    const ids = await system.db.collection('requests').distinct('_id');
    const before = await standing(ids);
    const orders = await system.platform.orders();

    await restore();
    system.platform.setBehaviour({ outage: true });
    expect(await failureOf(recover(system.config, quietly))).to.include('The platform did not list its orders');
    expect(await failureOf(system.run())).to.equal('`outbound recover` did not finish. Run it again.');
    system.platform.setBehaviour({});
    for (const stage of [/Rolling/, /Adopting/, /other stock operations/]) {
      expect(await failureOf(recover(system.config, failingAt(stage)))).to.equal('interrupted');
    }
    const result = await system.cli(['recover', '--json']);
    expect(result.json()[0], result.stderr).to.deep.include({
      ordersAdopted: 0,
      correctedSns: [],
      repartitionTo: null,
    });

    await system.run();
    await expectSound(system);
    expect(await standing(ids)).to.deep.equal(before);
    expect(await system.platform.orders()).to.deep.equal(orders);
    expect((await system.stored('again')).address).to.include(address);
    expect(await system.db.collection('copies').distinct('isbn', { writtenOff: true })).to.deep.equal([damaged]);

    await system.send(command('cancel', 'open'), reserve('too-late', { [single]: 1 }));
    await system.platform.intervene((await system.ordersOf('joins'))[0].packageId, 'ship');
    await system.untilState('open', 'cancelled');
    await system.untilState('too-late', 'rejected');
    await system.untilState('stays', 'shipped');
    await expectSound(system);
  });

  it('keeps the ordered packages of a split request, and matches what had no order again', async () => {
    const [one, two] = range(2).map(() => newIsbn());
    const pairs = (recipient: string) => ({ businessType: 'pairs', address: { ...ADDRESS, recipient }, ...AUTO });
    const first = await system.run();
    await system.stock([...copiesOf(one, 10), ...copiesOf(two, 10)]);
    // Its first package is full and ships, and its second waits for company.
    await system.send(reserve('straddles', { [one]: 1, [two]: 2 }, pairs('a')));
    await until('one package has shipped', () => system.db.collection('holds').findOne({ 'copies.status': 'shipped' }));
    await system.caughtUp();
    await first.stop();
    const restore = await backUp(system);

    const second = await system.run();
    await system.send(
      reserve('company', { [one]: 1 }, pairs('a')),
      reserve('half-ordered', { [one]: 3 }, pairs('b')),
      reserve('second-attempt', { [two]: 1 }),
      command('cancel', 'second-attempt'),
      command('reoutbound', 'second-attempt'),
    );
    await system.atRest('straddles', 'company', 'second-attempt');
    await until('its first package is ordered', async () => (await system.ordersOf('half-ordered')).length === 1);
    await second.stop();
    const before = await standing(['straddles', 'company']);

    await restore();
    await recover(system.config, quietly);
    await system.run();
    expect(snsOf(await system.untilState('half-ordered', 'partially-shipped'))).to.have.length(2);
    await system.untilState('second-attempt', 'reserved', 2);
    await expectSound(system);
    expect(await standing(['straddles', 'company'])).to.deep.equal(before);
    expect(await system.platform.orders()).to.have.length(3);
  });

  it('takes a shipped copy from a request that has it by chance, also across a repartition', async () => {
    const book = newIsbn();
    const first = await system.run();
    await system.stock(copiesOf(book, 2));
    await first.stop();
    const alone = await system.run({ roles: ['requests'] });
    await system.send(reserve('unlucky', { [book]: 1 }));
    await alone.stop();
    const restore = await backUp(system);
    // Without its cancel and its events, nothing shows that this request let the oldest copy go.
    const [oldest, other] = copiesOf(book, 2);
    const second = await system.run();
    await system.atRest('unlucky');
    await system.send(command('cancel', 'unlucky'));
    await system.atRest('unlucky');
    await system.send(reserve('buyer', { [book]: 1 }, AUTO));
    await system.untilState('buyer', 'shipped');
    await second.stop();
    await repartition(system.config, 5, quietly);
    for (const topic of ['commands', 'events']) await system.deleteRecords(system.gateway.names[topic]);

    await restore();
    const tooEarly = await system.run();
    const isRefused = ({ status, problem }) => status === 'stopped' && problem.includes('`outbound recover`');
    await until('no processor works on the restored database', () => Object.values(tooEarly.health()).every(isRefused));
    await tooEarly.stop();
    expect(await failureOf(recover(system.config, quietly))).to.include('Lost records');
    expect((await system.cli(['accept-loss', 'outbound.commands', '--yes'])).code).to.equal(0);
    expect(await recover(system.config, quietly)).to.deep.include({
      epoch: 3,
      messagesInFlight: 1,
      copiesRolledBack: 1,
      ordersAdopted: 1,
      displacedRequests: ['unlucky'],
      repartitionTo: 5,
    });
    await repartition(system.config, 5, quietly);
    await system.run();
    await system.post(reserve('buyer', { [book]: 1 }, AUTO));

    expect(snsOf(await system.untilState('unlucky', 'reserved'))).to.deep.equal([other.sn]);
    await expectSound(system);
    expect(await standing(['buyer'])).to.deep.equal([{ id: 'buyer', state: 'shipped', attempt: 1, sns: [oldest.sn] }]);
    expect(await system.platform.orders()).to.have.length(1);
  });
});

describe('outbound recover, when the platform has shipped other copies than we named', () => {
  let system: Awaited<ReturnType<typeof openWithScriptedPlatform>>;
  before(async () => (system = await openWithScriptedPlatform()));
  after(() => system?.close());

  async function order(requestId, { isbn }) {
    await system.send(reserve(requestId, { [isbn]: 1 }, AUTO));
    await system.untilState(requestId, 'ordered');
  }
  async function ship(requestId, { sn }, state = 'shipped') {
    system.platform.ship(requestId, [sn]);
    await system.untilState(requestId, state);
  }
  async function standing() {
    await system.caughtUp();
    const ids = await system.db.collection('requests').distinct('_id');
    const requests = (await Promise.all(ids.map(system.show))).map((it) => [it.requestId, [it.state, ...snsOf(it)]]);
    const sns = await system.db.collection('copies').distinct('_id');
    const copies = await Promise.all(sns.map(async (sn) => [sn, (await traceCopy(system.db, sn)).status]));
    return Object.fromEntries([...requests, ...copies]);
  }

  it('makes each exchange again, and sells no copy that has left', async () => {
    const [known, lost, held, swapped, reordered, meant, wrong, late, unheard] = range(9).map(() =>
      copiesOf(newIsbn(), 2),
    );
    const first = await system.run();
    await system.stock([known, lost, held, swapped, reordered, meant, wrong, late.slice(0, 1), unheard].flat());
    await order('known', known[0]);
    await order('taker', held[0]);
    await system.send(reserve('holder', { [held[0].isbn]: 1 }));
    await system.atRest('holder');
    await first.stop();
    const restore = await backUp(system);

    const second = await system.run();
    await system.stock(late.slice(1));
    const lostOrders = { lost, one: swapped, other: swapped, slow: reordered, quick: reordered, meant, late, unheard };
    for (const [requestId, [copy]] of Object.entries(lostOrders)) await order(requestId, copy);
    system.platform.pick('other');
    await Promise.all([
      ship('known', known[1]).then(() => order('after-known', known[0])),
      ship('lost', lost[1])
        .then(() => order('after-lost', lost[0]))
        .then(() => ship('after-lost', lost[0])),
      ship('taker', held[1]),
      ship('one', swapped[1]).then(() => ship('other', swapped[0])),
      ship('quick', reordered[0]),
      ship('meant', wrong[0], 'cancelled'),
      ship('late', late[1]),
    ]);
    await until('it is ordered again', () => system.platform.orderOf('slow').items[0].sn === reordered[1].sn);
    await system.untilState('slow', 'ordered');
    const before = await standing();
    await second.stop();
    system.platform.ship('unheard', [unheard[1].sn]);
    const orders = structuredClone([...system.platform.orders]);

    await restore();
    expect(await recover(system.config, quietly)).to.deep.include({ correctedSns: [], displacedRequests: [] });
    await system.run();
    expect(await standing()).to.eql({
      ...before,
      unheard: ['shipped', unheard[1].sn],
      [unheard[0].sn]: 'available',
      [unheard[1].sn]: 'shipped',
    });
    await expectSound(system);
    expect([...system.platform.orders]).to.eql(orders);
  });

  it('takes back an open order that names a copy which has left in another', async () => {
    const [taken, named] = copiesOf(newIsbn(), 2);
    await system.stopWorkers();
    const restore = await backUp(system);
    await system.run();
    await system.stock([taken, named]);
    await order('robbed', taken);
    await order('robber', named);
    await system.stopWorkers();
    system.platform.ship('robber', [taken.sn]);

    await restore();
    await recover(system.config, quietly);
    await system.run();
    await until('it is ordered again', () => system.platform.orderOf('robbed').items[0].sn === named.sn);
    await system.untilState('robbed', 'ordered');
    await expectSound(system);
  });
});
