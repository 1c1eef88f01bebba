import { randomBytes } from 'node:crypto';
import { expect } from 'chai';
import { Changelog } from '../../src/engine/changelog.js';
import { firstCheckpoints } from '../../src/engine/checkpoint.js';
import { PartlySent } from '../../src/engine/ports.js';
import { Replay } from '../../src/engine/replay.js';
import { encodeRecord, recordStep } from '../../src/engine/step-record.js';

const LAYOUT = { epoch: 1, partitions: 2 };
const writing = (_id, text = '') => ({ kind: 'insert', collection: 'notes', document: { _id, text } });

describe('a replay', () => {
  let checkpoints;
  beforeEach(() => (checkpoints = firstCheckpoints(LAYOUT)));

  const step = (index, write, token = 't') =>
    recordStep({ checkpoints: [checkpoints[index]], writes: [write], outbox: [] }, token).map(({ value }) => value);

  /** The ids of the documents that it writes. */
  async function replayed(values) {
    const ids = [];
    const apply = async ({ writes }) => void ids.push(...writes.map(({ document }) => document._id));
    const replay = await Replay.begin({ checkpoints: async () => firstCheckpoints(LAYOUT), apply }, 't');
    await replay.run(values.map((value, offset) => ({ offset, value })));
    return ids;
  }
  const failureOf = (values) => replayed(values).catch(({ message }) => message);

  it('applies a large step once all its parts have come, whatever lies between them', async () => {
    const [first, second, last] = step(0, writing('large', randomBytes(2_000_000 / 2).toString('hex')));
    const small = step(1, writing('small'));
    expect(await replayed([first, second, ...small])).to.eql(['small']);
    expect(await replayed([first, ...small, first, second, last, ...small, last])).to.eql(['small', 'large']);
  });

  it('stops at a step whose predecessor is missing', async () => {
    step(0, writing('lost'));
    expect(await failureOf(step(0, writing('next')))).to.include('goes on from step 1 of requests:0');
  });

  it("passes over a paused worker's step that comes after a cut", async () => {
    const cut = encodeRecord({ kind: 'cut', token: 't', epoch: 2 });
    expect(await replayed([...step(0, writing('heard')), cut, ...step(0, writing('late'))])).to.eql(['heard']);
  });

  it("refuses another deployment's changelog", async () =>
    expect(await failureOf(step(0, writing('theirs'), 'other'))).to.include('of another deployment'));
});

describe('the changelog', () => {
  const commitTo = (changelog, checkpoint, ...writes) =>
    changelog.commit({ checkpoints: [checkpoint], writes, outbox: [] }, async () => {});

  it('gets nothing of a commit that changes nothing', async () => {
    const [checkpoint] = firstCheckpoints(LAYOUT);
    expect(await commitTo(new Changelog({ clock: Date, token: 't' }), checkpoint)).to.equal(0);
    expect(checkpoint.step).to.equal(0);
  });

  it('lets a worker inherit nothing once its epoch has ended', async () => {
    const confirm = () => Promise.reject(new Error('another epoch'));
    const changelog = new Changelog({ store: { readSteps: async () => [] }, clock: Date, token: 't', confirm });
    expect(await changelog.inherit().catch(({ message }) => message)).to.equal('another epoch');
  });

  it('sends again only what Kafka lacks, and lets nothing out after a delay until its epoch is confirmed', async () => {
    const [sends, failures] = [[], [new PartlySent('', [true, false])]];
    let [now, isConfirmed] = [0, false];
    async function append(values) {
      sends.push(values.length);
      if (failures.length > 0) throw failures.shift();
      return 2;
    }
    const confirm = () => (isConfirmed ? Promise.resolve() : Promise.reject(new Error('not confirmed')));
    const changelog = new Changelog({ topic: { append }, clock: { now: () => now }, token: 't', confirm });
    const [checkpoint] = firstCheckpoints(LAYOUT);
    for (const id of ['a', 'b']) await commitTo(changelog, checkpoint, writing(id));
    const flush = () => changelog.flush().catch(({ name, message }) => message || name);

    expect(await flush()).to.equal('PartlySent');
    now = 5_000;
    expect(await flush()).to.equal('not confirmed');
    isConfirmed = true;
    expect([await flush(), sends]).to.eql([undefined, [2, 1]]);
  });
});
