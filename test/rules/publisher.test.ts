import { expect } from 'chai';
import { Publisher } from '../../src/runtime/publisher.js';
import { Scheduler } from '../simulation/scheduler.js';

describe('records that nobody waits for', () => {
  let time, sends, publisher, running;
  const add = (key, canWait, bytes = 1) =>
    publisher.add([{ _id: key, records: { length: bytes } }], [{ key }], canWait);

  beforeEach(() => {
    [time, sends] = [new Scheduler(0), []];
    const after = (milliseconds, call) => {
      let isCancelled = false;
      time.after(milliseconds, () => isCancelled || call());
      return () => (isCancelled = true);
    };
    const log = { send: async (records) => void sends.push([time.now, ...records.map(({ key }) => key)]) };
    const ports = { log, store: { clearOutbox: async () => {} }, clock: { now: () => time.now, after } };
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
