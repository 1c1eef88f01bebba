import { expect } from 'chai';
import { Changelog } from '../../src/engine/changelog.js';
import { firstCheckpoint } from '../../src/engine/checkpoint.js';
import { PartlySent } from '../../src/engine/ports.js';
import { Publisher } from '../../src/engine/publisher.js';
import { StepSize } from '../../src/engine/step-size.js';
import { Task } from '../../src/engine/task.js';
import { Scheduler } from '../simulation/scheduler.js';

const AT_ONCE = { flush: async () => {}, clear: async () => {} };

function clockOf(time) {
  const after = (milliseconds, call) => {
    let isCancelled = false;
    time.after(milliseconds, () => isCancelled || call());
    return () => (isCancelled = true);
  };
  return { now: () => time.now, after };
}

describe('records that nobody waits for', () => {
  let time, sends, publisher, running;
  const add = (key, canWait, bytes = 1) =>
    publisher.add({ entries: [{ _id: key, records: [] }], records: [{ key }], bytes, onLogged: () => canWait });

  beforeEach(() => {
    [time, sends] = [new Scheduler(0), []];
    const log = { send: async (records) => void sends.push([time.now, ...records.map(({ key }) => key)]) };
    const ports = { log, changelog: AT_ONCE, store: { clearOutbox: async () => {} }, clock: clockOf(time) };
    publisher = new Publisher(
      ports,
      (_what, attempt) => attempt(),
      () => {},
    );
    running = publisher.run();
  });

  it('go together, 50 ms after the first of them', async () => {
    add('a', true);
    await time.runFor(30);
    add('b', true);
    await time.runFor(100);
    expect(sends).to.deep.equal([[50, 'a', 'b']]);
  });

  it('go at once, and first, with a record that somebody waits for', async () => {
    add('a', true);
    await time.runFor(10);
    add('b', false);
    await time.runFor(100);
    expect(sends).to.deep.equal([[10, 'a', 'b']]);
  });

  it('do not hold up the steps by filling the backlog', async () => {
    add('a', true, 1e8);
    await time.runFor(100);
    expect(sends).to.deep.equal([[0, 'a']]);
  });

  it('are not left behind by an owner that leaves', async () => {
    add('a', true);
    publisher.close();
    await running;
    expect(sends).to.deep.equal([[0, 'a']]);
  });
});

describe('a send that fails in part', () => {
  it('is tried again with only what Kafka has not acknowledged', async () => {
    const failures = [new PartlySent('', [true, false, false]), new Error(), new PartlySent('', [false, true])];
    const sends = [];
    async function send(records) {
      sends.push(records.map(({ key }) => key).join(''));
      if (failures.length > 0) throw failures.shift();
    }
    const persist = (what, attempt) => attempt().catch(() => persist(what, attempt));
    const ports = {
      log: { send },
      changelog: AT_ONCE,
      store: { clearOutbox: async () => {} },
      clock: clockOf(new Scheduler(0)),
    };
    const publisher = new Publisher(ports, persist, () => {});
    const records = [{ key: 'a' }, { key: 'b' }, { key: 'c' }];
    publisher.add({ entries: [{ _id: 'entry', records }], records, bytes: 1, onLogged: () => false });
    publisher.close();
    await publisher.run();
    expect(sends).to.deep.equal(['abc', 'bc', 'bc', 'b']);
  });
});

describe('a step', () => {
  /** When a step at time 0 that sends to these topics is published. `takes` is the answer of a neighbour, if there is one. */
  async function publishedAt(topics, takes, { logsInMs = 0, others = [] } = {}) {
    const times = [];
    const time = new Scheduler(0);
    const append = () => new Promise((resolve) => time.after(logsInMs, () => resolve(1)));
    const store = { readSteps: async () => [], clearSteps: async () => {} };
    const done = async () => {};
    const open = ({ tell }) => {
      tell({ partition: 0, message: {} });
      return { load: done, get() {}, flush: () => [], committed: () => () => others.push(`call at ${time.now}`) };
    };
    const decide = () => ({ out: topics.map((to) => ({ to, key: 'key', value: {} })) });
    const receive = () => (others.push(`hand-over at ${time.now}`), takes);
    const post = {
      processor: { name: 'matching', open, decide },
      clock: clockOf(time),
      store: { readOutbox: async () => [], nextTimers: async () => [], clearOutbox: done },
      log: { send: async () => void times.push(time.now) },
      changelog: new Changelog({ topic: { append }, store, clock: clockOf(time), token: 't' }),
      codec: { encode: () => Buffer.alloc(1) },
      layout: { partitions: 1 },
      feed: { topicOf: () => null },
      membership: { reportProgress() {} },
      neighbours: new Map(takes === undefined ? [] : [['requests', { receive }]]),
      stepSize: new StepSize(),
      onStep() {},
    };
    const task = new Task(
      post,
      { checkpoints: [firstCheckpoint('matching', 0, 1)], commit: done, end: done },
      new Map(),
    );
    const running = task.run();
    await time.runFor(200);
    task.leave();
    await running;
    return times;
  }

  it('lets log rows, levels and what a neighbour took wait', async () => {
    expect(await publishedAt(['log', 'levels', 'requests'], true)).to.deep.equal([50]);
  });

  it('is seen by no topic, neighbour or platform before the changelog has it', async () => {
    const others = [];
    expect(await publishedAt(['events', 'requests'], true, { logsInMs: 30, others })).to.eql([30]);
    expect(others).to.eql(['call at 30', 'hand-over at 30']);
  });

  it('publishes at once what no neighbour took', async () => {
    expect(await publishedAt(['log', 'requests'], false)).to.deep.equal([0]);
    expect(await publishedAt(['log', 'requests'], undefined)).to.deep.equal([0]);
  });

  for (const topic of ['events', 'stockEvents', 'deadLetters']) {
    it(`publishes ${topic} at once`, async () => expect(await publishedAt(['log', topic], true)).to.deep.equal([0]));
  }
});
