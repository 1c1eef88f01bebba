// What the fights over few copies have in common.
import { expect } from 'chai';
import { runAudit } from '../../apps/operations/audit/audit.js';
import { groupBy, range } from '../../src/collections.js';
import { PROCESSORS } from '../../src/contract/topics.js';
import { TopicReader } from '../../src/kafka/reader.js';
import { Writer } from '../../src/kafka/writer.js';
import type { System } from './system.js';
import { until } from './until.js';

/** Delivers every record of the inputs and the inboxes a second time, each after a random number of rounds. */
export function echoOf({ gateway, deployment }: System, random) {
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

/** Ships what is ordered, and then repeats all that has not come twice, which must change nothing. */
export async function finish(system: System, simulator, echo, ids: string[]) {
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

  const essence = ({ state, attempt, lines, paused }) => ({ state, attempt, lines, paused });
  expect(views.map(essence)).to.deep.equal(before.map(essence));
  return views;
}

/** The platform has no orphan order, it agrees with the log and the requests on every copy, and the audit is clean. */
export async function expectAllAccountedFor(system: System, simulator, echo, views, copies) {
  const snsOf = (state) =>
    views.filter((view) => view.state === state).flatMap((view) => view.lines.flatMap((line) => line.sns));
  const orders = groupBy(await simulator.orders(), (order) => order.status);
  expect([...orders.keys()]).to.have.members(['cancelled', 'shipped']);
  expect(orders.get('shipped').flatMap((order) => order.items.map((item) => item.sn))).to.have.members(
    snsOf('shipped'),
  );
  const lastRows = [
    ...new Map((await system.read('log')).sort((a, b) => a.sequence - b.sequence).map((row) => [row.sn, row])).values(),
  ];
  const logged = (status) => lastRows.filter((row) => row.status === status).map((row) => row.sn);
  expect(logged('shipped')).to.have.members(snsOf('shipped'));
  expect(logged('held')).to.have.members([...snsOf('backordered'), ...snsOf('reserved')]);
  expect([...logged('shipped'), ...logged('held'), ...logged('available')]).to.have.members(
    copies.map((copy) => copy.sn),
  );
  expect((await runAudit(system.deployment, { stuckAfterMs: 300_000 })).findings).to.deep.equal([]);
  console.log(
    `      ${echo.count()} records repeated, ${orders.get('cancelled').length} orders cancelled, ${snsOf('shipped').length} copies shipped`,
  );
}
