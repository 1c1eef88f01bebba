import { expect } from 'chai';
import { pino } from 'pino';
import { GroupMembership } from '../../src/kafka/membership.js';
import { until } from '../support/until.js';
import { openBroker } from './support.js';

describe('membership of a consumer group', () => {
  let broker, topic;
  const members = [];
  const assignmentOf = (member) => member.confirm(AbortSignal.timeout(60_000));
  const memberIds = async () => (await broker.admin.describeGroups([topic])).groups[0].members.map((it) => it.memberId);

  function join() {
    // A session this long would fail each test that waited for one to expire.
    const settings = { groupId: topic, inbox: 'packing', topics: { packing: topic }, sessionTimeoutMs: 300_000 };
    members.push(new GroupMembership(broker.kafka, settings, pino({ enabled: false })));
    return members.at(-1);
  }

  before(async () => (broker = await openBroker()));
  beforeEach(async () => (topic = await broker.create(4)));
  afterEach(() => Promise.all(members.splice(0).map((member) => member.close())));
  after(() => broker.close());

  it('shares the partitions with a newcomer, and takes them back when it leaves', async () => {
    const first = join();
    const alone = await assignmentOf(first);
    expect(alone.partitions).to.have.members([0, 1, 2, 3]);

    const second = join();
    const theirs = await assignmentOf(second);
    await until('the partitions are revoked', () => alone.revoked.aborted);
    const ours = await assignmentOf(first);
    expect(ours.partitions).to.have.length(2);
    expect([...ours.partitions, ...theirs.partitions]).to.have.members([0, 1, 2, 3]);

    await second.close();
    await until('the partitions are revoked', () => ours.revoked.aborted);
    expect((await assignmentOf(first)).partitions).to.have.members([0, 1, 2, 3]);
  });

  it('lets a member work on when a rebalance leaves it its partitions', async () => {
    const veterans = [join(), join()];
    const assignments = () => Promise.all(veterans.map(assignmentOf));
    const before = await until('they have two each', async () => {
      const both = await assignments();
      return both.every(({ partitions }) => partitions.length === 2) && both;
    });

    const { partitions: moved } = await assignmentOf(join());
    const after = await assignments();
    expect(moved).to.have.length(1);
    for (const [index, { partitions, revoked }] of before.entries()) {
      expect(after[index].partitions).to.eql(partitions.filter((partition) => partition !== moved[0]));
      expect(revoked.aborted).to.equal(partitions.includes(moved[0]));
    }
  });

  it('gives up its partitions and joins again when it has been thrown out', async () => {
    const member = join();
    const before = await assignmentOf(member);
    const [memberId] = await memberIds();
    await broker.kafka.ask(await broker.kafka.coordinatorOf(topic), 'LeaveGroup', { groupId: topic, memberId });

    await until('the partitions are revoked', () => before.revoked.aborted);
    expect((await assignmentOf(member)).partitions).to.have.members([0, 1, 2, 3]);
  });

  it('reports its last progress before it leaves', async () => {
    const member = join();
    await assignmentOf(member);
    member.reportProgress('packing', 2, 7);
    await member.close();
    const [{ partitions }] = await broker.admin.fetchOffsets({ groupId: topic, topics: [topic] });
    expect(partitions.find(({ partition }) => partition === 2).offset).to.equal('7');
  });
});
