import { expect } from 'chai';
import { runAudit } from '../../apps/operations/audit/audit.js';
import { groupBy, range } from '../../src/collections.js';
import { PROCESSORS } from '../../src/contract/topics.js';
import { parseCommand, toCommandRecord } from '../../src/input/command.js';
import { TopicReader } from '../../src/kafka/reader.js';
import { Writer } from '../../src/kafka/writer.js';
import { seededRandom } from '../../local/seeded-random.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../support/books.js';
import { openSystem, type System } from '../support/system.js';
import { until } from '../support/until.js';

const [REQUESTS, ROUNDS, BOOKS, COPIES_PER_BOOK] = [200, 20, 12, 5];

/** Delivers every record of the inputs and the inboxes a second time, each after a random number of rounds. */
function echoOf({ gateway, deployment }: System, random) {
  const writer = new Writer(gateway.kafka);
  const topics = ['commands', 'stock', 'callbacks', ...PROCESSORS].map((topic) => deployment.topics[topic]);
  const read = new Map(topics.map((topic) => [topic, range(4).map(() => 0)]));
  const seen = new Set();
  let waiting = [];

  async function collect(topic) {
    const [offsets, ends] = [read.get(topic), await gateway.offsets(topic, 'end')];
    const reader = new TopicReader(
      gateway.kafka,
      topic,
      offsets.map((offset, partition) => ({ partition, offset, stamp: null })),
    );
    while (offsets.some((offset, partition) => offset < ends.get(partition))) {
      for (const { partition, records, next } of await reader.read()) {
        offsets[partition] = next.offset;
        for (const { key, value } of records) {
          const identity = `${topic}/${partition}/${value.toString('latin1')}`;
          if (!seen.has(identity)) waiting.push({ topic, partition, key, value, luck: random() });
          seen.add(identity);
        }
      }
    }
    await reader.close();
  }

  return {
    /** Sends a random share of what has not come twice yet, in random order. */
    async deliver(share) {
      await Promise.all(topics.map(collect));
      const groups = groupBy(waiting, () => random() < share);
      waiting = groups.get(false) ?? [];
      await writer.send((groups.get(true) ?? []).sort((one, other) => one.luck - other.luck));
    },
    count: () => seen.size,
    close: () => writer.close(),
  };
}

describe(`${REQUESTS} requests that fight over ${BOOKS * COPIES_PER_BOOK} copies`, () => {
  let system: System;
  before(async () => (system = await openSystem()));
  after(() => system.close());

  it(`each end as their last command says after ${ROUNDS} rounds of cancel and re-outbound, with every message repeated`, async function () {
    this.timeout(400_000);
    const random = seededRandom(4);
    const { simulator } = await system.run();
    // Orders stay open, so that no cancel comes too late.
    simulator.setBehaviour({
      shipAfterMs: null,
      callbackTwice: 0.3,
      errorAfterEffect: 0.02,
      cancelPending: 0.05,
      lateMs: 50,
    });
    const echo = echoOf(system, random);
    const books = range(BOOKS).map(() => newIsbn());
    const copies = books.flatMap((book) => copiesOf(book, COPIES_PER_BOOK));
    await system.stock(copies);

    // Backorders take what the others release, and are never rejected, so each last command has one right outcome.
    const ids = range(REQUESTS).map((number) => `r${number}`);
    const pick = () => books[Math.floor(random() * BOOKS)];
    await system.send(
      ...ids.map((id, number) => {
        const fill = number % 4 ? 'backorder' : ['all', 'partial'][(number / 4) % 2];
        const address = { ...ADDRESS, recipient: `Reader ${number % 9}` };
        return reserve(id, { [pick()]: 1, [pick()]: 1 }, { fill, autoConfirm: number % 3 > 0, address });
      }),
    );

    for (let attempt = 1; attempt <= ROUNDS; attempt++) {
      const commands = ids.flatMap((requestId) =>
        ['cancel', 'reoutbound'].map((command) => ({
          command,
          requestId,
          attempt,
          commandId: attempt % 2 ? `${command}-${attempt}` : null,
        })),
      );
      const shuffled = commands
        .map((command) => ({ command, luck: random() }))
        .sort((one, other) => one.luck - other.luck);
      await system.gateway.send(
        'commands',
        shuffled.map(({ command }) => toCommandRecord(parseCommand(command))),
      );
      await echo.deliver(0.2);
      await until(
        `round ${attempt} is over`,
        async () => (await system.db.collection('requests').countDocuments({ attempt: attempt + 1 })) === REQUESTS,
      );
      // Every other round lets some requests get as far as an open order, to be cancelled at the platform.
      if (attempt % 2)
        await until(
          'nothing is being packed',
          async () => (await system.db.collection('openPackages').countDocuments()) === 0,
        );
    }

    const last = ROUNDS + 1;
    const cancelled = new Set(ids.filter((_, number) => number % 2 === 1));
    await system.send(...[...cancelled].map((requestId) => ({ command: 'cancel', requestId, attempt: last })));
    await system.atRest(...cancelled);
    await system.send(
      ...ids.filter((id) => !cancelled.has(id)).map((requestId) => ({ command: 'confirm', requestId, attempt: last })),
    );
    await until('every request is at rest', async () => {
      for (const { packageId, status } of await simulator.orders())
        if (status === 'open') await simulator.intervene(packageId, 'ship');
      return (await Promise.all(ids.map(system.show))).every((view) => view.atRest);
    });
    const before = await system.atRest(...ids);
    await echo.deliver(1);
    await echo.close();
    await system.caughtUp();
    const views = await system.atRest(...ids);

    const essence = ({ state, attempt, lines }) => ({ state, attempt, lines });
    expect(views.map(essence)).to.deep.equal(before.map(essence));
    for (const { requestId, state, attempt, fill } of views) {
      expect(attempt, requestId).to.equal(last);
      const unserved = fill === 'backorder' ? 'backordered' : 'rejected';
      expect(state, requestId).to.be.oneOf(cancelled.has(requestId) ? ['cancelled'] : ['shipped', unserved]);
    }

    const snsOf = (state) =>
      views.filter((view) => view.state === state).flatMap((view) => view.lines.flatMap((line) => line.sns));
    const orders = groupBy(await simulator.orders(), (order) => order.status);
    expect([...orders.keys()]).to.have.members(['cancelled', 'shipped']);
    expect(orders.get('shipped').flatMap((order) => order.items.map((item) => item.sn))).to.have.members(
      snsOf('shipped'),
    );
    const lastRows = [
      ...new Map(
        (await system.read('log')).sort((a, b) => a.sequence - b.sequence).map((row) => [row.sn, row]),
      ).values(),
    ];
    const logged = (status) => lastRows.filter((row) => row.status === status).map((row) => row.sn);
    expect(logged('shipped')).to.have.members(snsOf('shipped'));
    expect(logged('held')).to.have.members(snsOf('backordered'));
    expect([...logged('shipped'), ...logged('held'), ...logged('available')]).to.have.members(
      copies.map((copy) => copy.sn),
    );
    expect((await runAudit(system.deployment, { stuckAfterMs: 300_000 })).findings).to.deep.equal([]);
    console.log(
      `      ${echo.count()} records repeated, ${orders.get('cancelled').length} orders cancelled, ${snsOf('shipped').length} copies shipped`,
    );
  });
});
