import { expect } from 'chai';
import { recover } from '../../../apps/operations/recovery/recover.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../../support/books.js';
import { until } from '../../support/until.js';
import { backUp, expectSound, KEEP_OPEN, openWithPlatform, quietly, snsOf } from './support.js';

const AUTO = { autoConfirm: true };
const MOVED = { ...ADDRESS, recipient: 'new address' };

describe('outbound recover, after requests were changed', () => {
  let system;
  before(async () => (system = await openWithPlatform(KEEP_OPEN)));
  after(() => system.close());

  async function change(command, requestId, fields = {}) {
    const commandId = `${command} ${(await system.show(requestId)).version}`;
    await system.post({ command, requestId, commandId, ...fields });
    await until(`${requestId} has taken its ${command}`, async () => {
      const { answers } = await system.stored(requestId);
      return answers.some((answer) => answer.commandId === commandId && answer.outcome === 'accepted');
    });
  }

  it('keeps each amend and pause that upstream heard of, with its copies and its order', async () => {
    const [book, added, graded] = [newIsbn(), newIsbn(), newIsbn()];
    const [liked, worn] = copiesOf(graded, 2);
    const ordered = ['moved', 'grown', 'paused', 'resumed'];
    const first = await system.run();
    await system.stock([
      ...copiesOf(book, 12),
      ...copiesOf(added, 2),
      { ...liked, grade: 'like-new', warehouse: 'annex' },
      { ...worn, grade: 'acceptable' },
    ]);
    await system.send(...ordered.map((id) => reserve(id, { [book]: 2 }, AUTO)), reserve('shrunk', { [book]: 2 }));
    for (const id of ordered) await system.untilState(id, 'ordered');
    await system.untilState('shrunk', 'reserved');
    await change('pause', 'resumed');
    await first.stop();
    const restore = await backUp(system);

    const second = await system.run();
    const lines = ['like-new', 'acceptable'].map((grade) => ({ isbn: graded, quantity: 1, grades: [grade] }));
    await system.send(reserve('split', {}, { lines, warehouses: ['main', 'annex'], ...AUTO }));
    await change('amend', 'moved', { address: MOVED });
    await change('amend', 'grown', { lines: [book, added].map((isbn) => ({ isbn, quantity: 1 })) });
    await change('amend', 'shrunk', { lines: [{ isbn: book, quantity: 1 }] });
    await change('pause', 'paused');
    await change('resume', 'resumed');
    for (const id of ['moved', 'grown', 'resumed', 'split']) await system.untilState(id, 'ordered');
    await system.caughtUp();
    await second.stop();
    const standing = () =>
      Promise.all(
        [...ordered, 'shrunk', 'split'].map(async (id) => {
          const request = await system.show(id);
          const grades = request.lines.flatMap((line) => line.grades.map(({ grade, sns }) => `${grade} ${sns}`));
          return [id, request.state, request.paused !== null, snsOf(request).toSorted(), grades.toSorted()];
        }),
      );
    const [before, orders] = [await standing(), await system.platform.orders()];

    await restore();
    await recover(system.config, quietly);
    await system.run();
    await expectSound(system);
    expect(await standing()).to.deep.equal(before);
    expect(await system.platform.orders()).to.deep.equal(orders);
    expect((await system.stored('moved')).address).to.include(MOVED);

    await change('resume', 'paused');
    await system.untilState('paused', 'ordered');
    await expectSound(system);
  });
});
