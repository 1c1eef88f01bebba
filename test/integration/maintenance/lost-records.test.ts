import { expect } from 'chai';
import { partitionOf } from '../../../src/contract/partitioner.js';
import { acceptLoss } from '../../../apps/operations/procedures/accept-loss.js';
import { recover } from '../../../apps/operations/restore/recover.js';
import { setUp } from '../../../apps/operations/setup/setup.js';
import { copiesOf, newIsbn, reserve } from '../../support/books.js';
import { until } from '../../support/until.js';
import { expectSound, failureOf, openWithPlatform, quietly } from './support.js';

describe('lost records', () => {
  let system: Awaited<ReturnType<typeof openWithPlatform>>;
  let book: string;
  const buy = (id: string) => reserve(id, { [book]: 1 }, { autoConfirm: true });
  beforeEach(async () => {
    system = await openWithPlatform();
    book = newIsbn();
    const worker = await system.run();
    await system.stock(copiesOf(book, 5));
    await system.send(buy('before'));
    await system.atRest('before');
    await worker.stop();
  });
  afterEach(() => system.close());

  it('resumes inputs that were cut or recreated, once an operator accepts it', async () => {
    const { commands, stock } = system.gateway.names;
    const [{ offset }] = await system.post(buy('lost'));
    await system.deleteRecords(commands);
    await system.post(buy('after'));
    await system.admin((admin) => admin.deleteTopics({ topics: [stock] }));
    await until('the topic is there again', async () =>
      (await setUp(system.config)).created.includes(`topic ${stock}`),
    );

    const stopped = await system.run();
    await until('both readers have stopped', () =>
      ['requests', 'matching'].every((name) => stopped.health()[name].problem?.includes('Lost records')),
    );
    expect(await failureOf(acceptLoss(system.config, commands, true, quietly))).to.include('Stop them first');
    await stopped.stop();
    expect(await failureOf(acceptLoss(system.config, 'outbound-log', true, quietly))).to.include('public inputs are');

    const losses = [{ partition: partitionOf('lost', 4), was: offset, resumesAt: offset + 1, lost: 1 }];
    const shown = await system.cli(['accept-loss', 'outbound.commands', '--json']);
    expect([shown.code, ...shown.json()]).to.deep.equal([1, { topic: commands, accepted: false, losses }]);
    expect(await acceptLoss(system.config, commands, true, quietly)).to.deep.include({ accepted: true, losses });
    expect((await acceptLoss(system.config, stock, true, quietly)).losses).to.deep.equal([
      { partition: partitionOf(book, 4), was: 5, resumesAt: 0, lost: null },
    ]);

    await system.run();
    await system.untilState('after', 'shipped');
    expect(await system.show('lost')).to.equal(null);
    expect((await system.stock(copiesOf(newIsbn(partitionOf(book, 4)), 1)))[0].outcome).to.equal('applied');
    await expectSound(system);
  });

  it('replaces a deleted inbox without a restore when all its messages were handled', async () => {
    await system.admin((admin) => admin.deleteTopics({ topics: [system.deployment.topics.matching] }));
    const report = await recover(system.config, quietly);
    expect(report).to.include({ epoch: 2, stepsReplayed: 0, messagesInFlight: 0 });

    await system.run();
    await system.send(buy('after'));
    await system.untilState('after', 'shipped');
    await expectSound(system);
  });

  it('sends the messages that an inbox has lost again, from the changelog', async () => {
    const alone = await system.run({ roles: ['requests'] });
    await system.send(buy('stranded'));
    await alone.stop();
    await system.deleteRecords(system.deployment.topics.matching);
    expect(await recover(system.config, quietly)).to.include({ stepsReplayed: 0, messagesInFlight: 1 });

    await system.run();
    await system.untilState('stranded', 'shipped');
    await expectSound(system);
  });

  it('goes on after a stop that outlasts the changelog', async () => {
    await system.deleteRecords(system.gateway.names.changelog);
    await system.run();
    await system.send(buy('after'));
    await system.untilState('after', 'shipped');
  });
});
