import { expect } from 'chai';
import { matchingStorage, stockReader } from '../../processors/matching/index.js';
import { range } from '../../src/collections.js';
import { firstCheckpoint } from '../../src/engine/checkpoint.js';
import { Conflict, FenceLost } from '../../src/engine/ports.js';
import { ActionNeeded } from '../../src/errors.js';
import { dropDatabase } from '../../src/mongo/abandoned.js';
import { connectMongo } from '../../src/mongo/connect.js';
import { MongoStore } from '../../src/mongo/store.js';
import { failureOf, testConfig } from './support.js';

const holdOf = (_id, ...sns) => ({ _id, copies: sns.map((sn) => ({ sn })) });

describe('a lease in MongoDB', () => {
  let mongo, former;
  const holdIds = async () => (await mongo.db.collection('holds').distinct('_id')).sort();

  async function takeOver(connection = mongo) {
    const lease = await new MongoStore(connection).takeOver('matching', [0], 1);
    let [checkpoint] = lease.checkpoints;
    return async function commit(...holds) {
      const next = { ...checkpoint, version: checkpoint.version + 1 };
      const writes = holds.map((document) => ({ kind: 'insert', collection: 'holds', document }));
      await lease.commit({ checkpoints: [next], writes, outbox: [] });
      checkpoint = next;
    };
  }

  beforeEach(async () => {
    const config = await testConfig();
    [mongo, former] = await Promise.all([connectMongo(config), connectMongo(config)]);
    await mongo.db.collection('holds').createIndexes(matchingStorage.collections.holds);
    await mongo.db.collection('checkpoints').insertOne(firstCheckpoint('matching', 0, 1));
  });

  afterEach(async () => {
    await former.client.close();
    await mongo.db.dropDatabase();
    await mongo.client.close();
  });

  it('holds up the drop of its database until its open transaction is ended', async () => {
    const session = former.client.startSession();
    await mongo.db.collection('checkpoints').updateMany({}, { $set: { session: session.id } });
    session.startTransaction();
    await former.client.db(mongo.db.databaseName).collection('holds').insertOne(holdOf('open', 'a'), { session });
    expect(await failureOf(mongo.db.dropDatabase({ maxTimeMS: 200 }))).to.include({ codeName: 'MaxTimeMSExpired' });
    await dropDatabase(mongo.db, { maxTimeMS: 30_000 });
    expect(await holdIds()).to.deep.equal([]);
  });

  it('has a store that finds the holds of the SNs that are asked about, and no others', async () => {
    const commit = await takeOver();
    const many = range(25_000).map((number) => `sn${number}`);
    await commit(holdOf('one', '$a', 'b'), holdOf('two', 'c'), holdOf('other', 'd'));
    const holds = await stockReader(mongo.db).findHolds(['$a', 'free', ...many, 'c']);
    expect(holds.map(({ _id }) => _id)).to.eql(['one', 'two']);
  });

  it('lets a former owner commit nothing', async () => {
    const commitAsFormer = await takeOver(former);
    await commitAsFormer(holdOf('in time', 'a'));
    const commit = await takeOver();
    expect(await failureOf(commitAsFormer(holdOf('late', 'b')))).to.be.instanceOf(FenceLost);
    await commit(holdOf('new', 'b'));
    expect(await holdIds()).to.eql(['in time', 'new']);
  });

  for (const earlierCommits of [[], [holdOf('earlier', 'z')]]) {
    it(`ends a former owner's open transaction, after ${earlierCommits.length} commits of that owner`, async () => {
      const commitAsFormer = await takeOver(former);
      for (const hold of earlierCommits) await commitAsFormer(hold);
      // It stalls between its writes and its commit.
      const bulkWrite = former.client.bulkWrite.bind(former.client);
      let late;
      const resume = await new Promise((stalled) => {
        former.client.bulkWrite = (...args) =>
          bulkWrite(...args).then((result) => new Promise((resolve) => stalled(() => resolve(result))));
        late = failureOf(commitAsFormer(holdOf('late', 'a')));
      });

      // A takeover that had to wait for the transaction would time out.
      const commit = await takeOver();
      await commit(holdOf('new', 'a'));
      resume();
      expect((await late).codeName).to.equal('NoSuchTransaction');
      expect(await holdIds()).to.eql([...earlierCommits.map((hold) => hold._id), 'new']);
    });
  }

  it('takes over, and fences the former owner, where sessions cannot be killed', async () => {
    const commitAsFormer = await takeOver(former);
    const admin = mongo.db.admin();
    let refusals = 0;
    mongo.db.admin = () => ({ command: () => (refusals++, admin.command({ noSuchCommand: 1 })) });
    const commit = await takeOver();
    expect(refusals).to.equal(1);
    expect(await failureOf(commitAsFormer(holdOf('late', 'a')))).to.be.instanceOf(FenceLost);
    await commit(holdOf('new', 'a'));
    expect(await holdIds()).to.eql(['new']);
  });

  it('takes over when the killing of sessions gets no answer', async () => {
    await takeOver(former);
    mongo.db.admin = () => ({ command: () => new Promise(() => {}) });
    const commit = await takeOver();
    delete mongo.db.admin;
    await commit(holdOf('new', 'a'));
    expect(await holdIds()).to.eql(['new']);
  });

  it('answers a second holder of an SN with Conflict, keeps nothing of that step, and goes on', async () => {
    const commit = await takeOver();
    await commit(holdOf('first', 'a', 'b'));
    expect(await failureOf(commit(holdOf('innocent', 'd'), holdOf('second', 'c', 'b')))).to.be.instanceOf(Conflict);
    await commit(holdOf('second', 'c'));
    expect(await holdIds()).to.eql(['first', 'second']);
  });

  it('answers with Conflict when an open transaction has the SN', async () => {
    const commit = await takeOver();
    const session = former.client.startSession();
    session.startTransaction();
    await former.db.collection('holds').insertOne(holdOf('rival', 'a'), { session });
    expect(await failureOf(commit(holdOf('ours', 'a')))).to.be.instanceOf(Conflict);
  });

  it('keeps two holds without copies', async () => {
    const commit = await takeOver();
    await commit(holdOf('one'), holdOf('other'));
    expect(await holdIds()).to.eql(['one', 'other']);
  });

  it('stops a worker of another epoch', async () => {
    expect(await failureOf(new MongoStore(mongo).takeOver('matching', [0], 2))).to.be.instanceOf(ActionNeeded);
  });
});
