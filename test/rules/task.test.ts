import { expect } from 'chai';
import { systemClock } from '../../src/engine/clock.js';
import { Task } from '../../src/engine/task.js';

describe('a task without partitions', () => {
  it('starts no read, which would go unanswered and make its worker unready', async () => {
    const opened = [];
    const context = {
      processor: { name: 'packing', open: () => ({}) },
      clock: systemClock,
      changelog: { inherit: async () => 0 },
      neighbours: new Map(),
      feed: { topicOf: () => 'packing' },
      log: { reader: (topic) => opened.push(topic), writer: () => ({ close() {} }) },
    };
    const task = new Task(context, { checkpoints: [], end() {} }, new Map());
    const running = task.run();
    task.leave();
    await running;
    expect(opened).to.eql([]);
  });
});
