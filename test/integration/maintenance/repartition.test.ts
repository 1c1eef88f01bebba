import { expect } from 'chai';
import { historyOf } from '../../../src/client/reading.js';
import { groupBy, range } from '../../../src/collections.js';
import { partitionOf } from '../../../src/contract/partitioner.js';
import { repartition } from '../../../apps/operations/procedures/repartition.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../../support/books.js';
import { until } from '../../support/until.js';
import { expectSound, failingAt, failureOf, KEEP_OPEN, openWithPlatform, quietly, snsOf } from './support.js';

const each = (books: string[], quantity: number) => Object.fromEntries(books.map((book) => [book, quantity]));

describe('outbound repartition', () => {
  let system: Awaited<ReturnType<typeof openWithPlatform>>;
  beforeEach(async () => (system = await openWithPlatform({ byRecipient: { ordered: KEEP_OPEN } })));
  afterEach(() => system.close());

  it('carries work in every state over to the new partitions, through two interruptions', async () => {
    const books = range(8).map(() => newIsbn());
    const scarce = range(4).map(() => newIsbn());
    const pair = { businessType: 'pairs', address: ADDRESS, autoConfirm: true };
    const first = await system.run();
    await system.stock([...books.flatMap((book) => copiesOf(book, 10)), ...copiesOf(scarce[0], 1)]);
    await system.send(
      reserve('shipped', each(books, 1), { autoConfirm: true }),
      reserve('held/1', each(books, 1)),
      reserve('to-cancel', each(books, 1)),
      reserve('waiting', each(scarce, 2), { fill: 'backorder', autoConfirm: true }),
      reserve('half', { [books[0]]: 1 }, pair),
      reserve('ordered', each(books, 1), { autoConfirm: true }),
    );
    const [, held] = await system.atRest('shipped', 'held/1', 'to-cancel', 'waiting');
    await system.untilState('half', 'pending-merge');
    await system.untilState('ordered', 'ordered');
    expect(await failureOf(repartition(system.config, 7, quietly))).to.match(/Workers on .* Stop them first/);
    await first.stop();

    const alone = await system.run({ roles: ['requests'] });
    await system.send(reserve('in-flight', each(books, 1), { autoConfirm: true }));
    await alone.stop();
    await system.post(reserve('unread', each(books, 1), { autoConfirm: true }));

    expect(await failureOf(repartition(system.config, 3, quietly))).to.match(/has 4 partitions.*Give 4 or more/);
    for (const stage of [/Moving the state of packing/, /Adding partitions/]) {
      expect(await failureOf(repartition(system.config, 7, failingAt(stage)))).to.equal('interrupted');
      expect(await failureOf(system.run())).to.equal('`outbound repartition 7` did not finish. Run it again.');
    }
    const result = await system.cli(['repartition', '7', '--json']);
    expect(result.json(), result.stderr).to.deep.equal([
      { epoch: 2, partitions: 7, changed: true, messagesInFlight: 0 },
    ]);
    expect(await repartition(system.config, 7, quietly)).to.include({ epoch: 2, changed: false });
    expect((await system.cli(['setup', '--json'])).json()).to.deep.equal([{ created: [], drift: [] }]);

    const restartedAt = Date.now();
    await system.run();
    await until('clients see the new partitions', async () => {
      return (await system.gateway.offsets(system.gateway.names.commands, 'end')).size === 7;
    });
    await system.send(
      { command: 'confirm', requestId: 'held/1', attempt: 1 },
      { command: 'cancel', requestId: 'to-cancel', attempt: 1 },
      reserve('other-half', { [books[1]]: 1 }, pair),
    );
    const [shippedSn] = snsOf(await system.show('shipped'));
    const events = await system.stock([
      ...scarce.flatMap((book) => copiesOf(book, 2)).slice(1),
      { operation: 'restock', sn: shippedSn, isbn: shippedSn.split('-')[0], requestId: 'shipped' },
    ]);
    expect(events.map((event) => event.outcome)).to.deep.equal(Array(8).fill('applied'));
    await system.platform.intervene((await system.ordersOf('ordered'))[0].packageId, 'ship');

    for (const id of ['held/1', 'waiting', 'half', 'other-half', 'ordered', 'in-flight', 'unread']) {
      await system.untilState(id, 'shipped');
      expect(await system.ordersOf(id), id).to.have.length(1);
    }
    await system.untilState('to-cancel', 'cancelled');
    expect(snsOf(await system.show('held/1'))).to.deep.equal(snsOf(held));
    expect(await system.ordersOf('half')).to.deep.equal(await system.ordersOf('other-half'));
    await expectSound(system);

    const moved = ['shipped', 'held/1', 'waiting', 'half', 'ordered'].filter(
      (id) => partitionOf(id, 4) !== partitionOf(id, 7),
    );
    expect(moved).not.to.deep.equal([]);
    for (const id of moved) {
      await until(`a client finds the events of ${id} from before and after`, async () => {
        const types = (await historyOf(system.gateway, id, new AbortController().signal)).map(({ type }) => type);
        return types.includes(id === 'waiting' ? 'backordered' : 'reserved') && types.includes('shipped');
      });
    }

    expect(books.some((book) => partitionOf(book, 4) !== partitionOf(book, 7))).to.equal(true);
    const newest = Array.from(groupBy(await system.read('levels'), (level) => level.isbn).values(), (levels) =>
      levels.toSorted((one, other) => one.version - other.version).at(-1),
    );
    expect(newest.every((level) => level.at >= restartedAt)).to.equal(true);
    expect(newest.reduce((sum, level) => sum + level.available, 0)).to.equal(80 - 5 * 8 - 2 + 1);
  });

  it('is the way out when partitions were added by hand and the readers have stopped', async () => {
    const book = newIsbn();
    const first = await system.run();
    await system.stock(copiesOf(book, 20));
    await first.stop();
    const topic = system.gateway.names.commands;
    await system.admin((admin) => admin.createPartitions({ topicPartitions: [{ topic, count: 6 }] }));
    await until('the topic has grown', async () => (await system.gateway.offsets(topic, 'end')).size === 6);
    const ids = range(12).map((index) => `r${index}`);
    const appended = await system.post(...ids.map((id) => reserve(id, { [book]: 1 }, { autoConfirm: true })));
    expect(appended.some(({ partition }) => partition >= 4)).to.equal(true);

    const second = await system.run();
    await until('requests has stopped', () => second.health().requests.problem?.includes('outbound repartition'));
    await second.stop();
    expect(await failureOf(repartition(system.config, 5, quietly))).to.include(`${topic} has 6 partitions`);
    await repartition(system.config, 6, quietly);

    await system.run();
    for (const id of ids) await system.untilState(id, 'shipped');
    await expectSound(system);
  });
});
