import { expect } from 'chai';
import { PROCESSORS } from '../../src/contract/topics.js';
import { StepDraft } from '../../src/engine/step.js';
import { isbn } from '../support/books.js';
import { codec } from './cluster.js';
import { assemble } from './simulate.js';

// Too narrow a chain of events for the seeds to find: it needs a partition on which nothing else ever happens.
describe('an idle owner', () => {
  it('publishes what a former owner committed after a late takeover, just before it died', async () => {
    const { world, cluster, database, broker } = assemble(5);
    cluster.start([...PROCESSORS]);
    await world.scheduler.runFor(2_000);

    const checkpoints = new Map([[0, database.raiseFence('packing:0')]]);
    const step = new StepDraft(world.now, checkpoints, codec, { epoch: 1, partitions: world.partitions, token: 'SIM' });
    const level = { isbn: isbn(1), warehouse: 'main', condition: 'good', available: 1, backordered: 0 };
    step.send(0, { to: 'levels', key: 'left behind', value: { ...level, version: 1, at: world.now } });
    database.commit(step.finish([]).transaction);
    await world.scheduler.runFor(35_000);

    const published = broker.topic('levels').partitions.flat();
    expect(published.map(({ key }) => String(key))).to.deep.equal(['left behind']);
    expect(database.all('outbox')).to.deep.equal([]);
  });
});
