import { expect } from 'chai';
import { recover } from '../../../apps/operations/recovery/recover.js';
import { ROLES } from '../../../apps/worker/roles.js';
import { range } from '../../../src/collections.js';
import { partitionOf } from '../../../src/contract/partitioner.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../../support/books.js';
import { until } from '../../support/until.js';
import { backUp, expectSound, failingAt, failureOf, KEEP_OPEN, openWithPlatform, quietly } from './support.js';

const to = (recipient: string) => ({ autoConfirm: true, address: { ...ADDRESS, recipient } });
const command = (name: string, requestId: string, more = {}) => ({
  command: name,
  requestId,
  commandId: name,
  attempt: 1,
  ...more,
});

describe('outbound recover, from a backup that caught races before they were decided', () => {
  let system: Awaited<ReturnType<typeof openWithPlatform>>;
  beforeEach(async () => (system = await openWithPlatform({ byRecipient: { open: KEEP_OPEN } })));
  afterEach(() => system.close());

  async function runOnly(roles: string[], work: () => Promise<unknown>) {
    const worker = await system.run({ roles });
    await work();
    await worker.stop();
  }

  const statuses = async () => (await system.platform.orders()).map(({ status }) => status).sort();
  const untilOrders = (...wanted: string[]) =>
    until(`the orders are ${wanted}`, async () => String(await statuses()) === String(wanted));

  /** By request, the ends that upstream has heard of. */
  async function endsOf(ids: string[]) {
    const ends = (await system.read('events')).filter(({ type }) => /^(shipped|cancelled|rejected)$/.test(type));
    const of = (id) => ends.filter((it) => it.requestId === id).map(({ type, attempt }) => `${type} ${attempt}`);
    return Object.fromEntries(ids.map((id) => [id, [...new Set(of(id))]]));
  }

  it('lets no cancel, amend or pause win that had come too late, and still cancels an open order', async () => {
    const book = newIsbn();
    const ids = ['cancelled', 'again', 'moved', 'paused', 'open'];
    await runOnly(['requests', 'matching', 'packing'], async () => {
      await system.stock(copiesOf(book, 10));
      await system.send(...ids.map((id) => reserve(id, { [book]: 1 }, { ...to(id), express: true })));
      for (const id of ids) await system.untilState(id, 'pending-merge');
      await system.send(
        ...['cancelled', 'again', 'open'].map((id) => command('cancel', id)),
        command('reoutbound', 'again'),
        command('amend', 'moved', { address: { ...ADDRESS, recipient: 'elsewhere' } }),
        command('pause', 'paused'),
      );
    });
    const restore = await backUp(system);
    await runOnly(['packing', 'dispatch', 'bridge'], () => untilOrders('open', ...range(4).map(() => 'shipped')));

    await restore();
    expect(await failureOf(recover(system.config, failingAt(/Catching/)))).to.equal('interrupted');
    await recover(system.config, quietly);
    await system.run();
    await system.untilState('open', 'cancelled');
    await expectSound(system);
    const shipped = ['shipped 1'];
    const ends = { cancelled: shipped, again: shipped, moved: shipped, paused: shipped, open: ['cancelled 1'] };
    expect(await endsOf(ids)).to.eql(ends);
    expect(await statuses()).to.eql(['cancelled', 'shipped', 'shipped', 'shipped', 'shipped']);
    expect((await system.stored('moved')).address.recipient).to.equal('moved');
    expect((await system.show('paused')).paused).to.equal(null);
  });

  it('lets no amend that had failed take its copy back from the next buyer', async () => {
    const [book, added] = range(2).map(() => newIsbn());
    const lines = [book, added].map((isbn) => ({ isbn, quantity: 1 }));
    await runOnly(['requests', 'matching', 'packing'], async () => {
      await system.stock([...copiesOf(book, 2), ...copiesOf(added, 2)]);
      await system.send(reserve('amended', { [book]: 1 }, { ...to('amended'), express: true }));
      await system.untilState('amended', 'pending-merge');
      await system.send(command('amend', 'amended', { lines }));
      await until('it has the copy', () => system.db.collection('holds').findOne({ 'copies.isbn': added }));
    });
    const restore = await backUp(system);
    await runOnly(['packing', 'dispatch', 'bridge'], () => untilOrders('shipped'));
    await runOnly(ROLES, async () => {
      await system.untilState('amended', 'shipped');
      await system.caughtUp();
      await system.send(reserve('buyer', { [added]: 1 }, to('buyer')));
      await system.untilState('buyer', 'shipped');
    });

    await restore();
    expect((await recover(system.config, quietly)).displacedRequests).to.eql([]);
    await system.run();
    await system.atRest('amended', 'buyer');
    await expectSound(system);
    expect(await endsOf(['amended', 'buyer'])).to.eql({ amended: ['shipped 1'], buyer: ['shipped 1'] });
    expect(await system.platform.orders()).to.have.length(2);
  });

  it('ends a cancel whose order the warehouse has dropped between two runs', async () => {
    const book = newIsbn();
    await runOnly(['requests', 'matching', 'packing'], async () => {
      await system.stock(copiesOf(book, 1));
      await system.send(reserve('open', { [book]: 1 }, { ...to('open'), express: true }));
      await system.untilState('open', 'pending-merge');
      await system.send(command('cancel', 'open'));
    });
    const restore = await backUp(system);
    await runOnly(['packing', 'dispatch', 'bridge'], () => untilOrders('open'));

    await restore();
    expect(await failureOf(recover(system.config, failingAt(/Catching/)))).to.equal('interrupted');
    await system.platform.intervene((await system.ordersOf('open'))[0].packageId, 'cancel');
    await recover(system.config, quietly);
    expect(await system.show('open')).to.include({ state: 'cancelled' });
    await system.run();
    await expectSound(system);
  });

  it('gives the last copy to the rival that had won it', async () => {
    const books = range(2).map(() => newIsbn());
    await runOnly(['matching'], () => system.stock(books.flatMap((book) => copiesOf(book, 1))));
    // A recovery takes the messages in flight by partition, and not by age.
    const [low, high] = [0, 1].map((partition) =>
      range(100)
        .map((number) => `rival-${number}`)
        .filter((id) => partitionOf(id, system.deployment.layout.partitions) === partition),
    );
    const ids = [high[0], low[0], high[1], low[1]];
    await runOnly(['requests'], async () => {
      for (const [index, id] of ids.entries()) {
        await system.send(
          reserve(id, { [books[index >> 1]]: 1 }, { ...to(id), fill: 'partial', autoConfirm: index < 2 }),
        );
        await until('it is published', async () => (await system.db.collection('outbox').countDocuments()) === 0);
      }
    });
    const restore = await backUp(system);
    const worker = await system.run();
    await system.atRest(...ids);
    await system.send(command('cancel', high[1]));
    await system.atRest(high[1]);
    await worker.stop();
    const before = await endsOf(ids);
    expect(Object.values(before)).to.eql([['shipped 1'], ['rejected 1'], ['cancelled 1'], ['rejected 1']]);

    await restore();
    await recover(system.config, quietly);
    await system.run();
    await expectSound(system);
    expect(await endsOf(ids)).to.eql(before);
  });
});
