import { expect } from 'chai';
import { loadRequests } from '../../processors/requests/index.js';
import { range } from '../../src/collections.js';
import { parseCommand, toCommandRecord } from '../../src/input/command.js';
import { seededRandom } from '../../local/seeded-random.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../support/books.js';
import { echoOf, expectAllAccountedFor, finish } from '../support/fight.js';
import { openSystem, type System } from '../support/system.js';
import { until } from '../support/until.js';

const [REQUESTS, ROUNDS, BOOKS, COPIES_PER_BOOK] = [200, 20, 12, 5];

describe(`${REQUESTS} requests that fight over ${BOOKS * COPIES_PER_BOOK} copies`, () => {
  let system: System;
  before(async () => (system = await openSystem()));
  after(() => system.close());

  it(`each end as their last command says after ${ROUNDS} rounds of cancel and re-outbound, with every message repeated`, async function () {
    this.timeout(400_000);
    const random = seededRandom(4);
    const { simulator } = await system.run();
    // Orders stay open, so that no cancel comes too late.
    simulator.setBehaviour({
      shipAfterMs: null,
      callbackTwice: 0.3,
      errorAfterEffect: 0.02,
      cancelPending: 0.05,
      lateMs: 50,
    });
    const echo = echoOf(system, random);
    const books = range(BOOKS).map(() => newIsbn());
    const copies = books.flatMap((book) => copiesOf(book, COPIES_PER_BOOK));
    await system.stock(copies);

    // Backorders take what the others release, and are never rejected, so each last command has one right outcome.
    const ids = range(REQUESTS).map((number) => `r${number}`);
    const pick = () => books[Math.floor(random() * BOOKS)];
    await system.send(
      ...ids.map((id, number) => {
        const fill = number % 4 ? 'backorder' : ['all', 'partial'][(number / 4) % 2];
        const address = { ...ADDRESS, recipient: `Reader ${number % 9}` };
        return reserve(id, { [pick()]: 1, [pick()]: 1 }, { fill, autoConfirm: number % 3 > 0, address });
      }),
    );

    for (let attempt = 1; attempt <= ROUNDS; attempt++) {
      const commands = ids.flatMap((requestId) =>
        ['cancel', 'reoutbound'].map((command) => ({
          command,
          requestId,
          attempt,
          commandId: attempt % 2 ? `${command}-${attempt}` : null,
        })),
      );
      const shuffled = commands
        .map((command) => ({ command, luck: random() }))
        .sort((one, other) => one.luck - other.luck);
      await system.gateway.send(
        'commands',
        shuffled.map(({ command }) => toCommandRecord(parseCommand(command))),
      );
      await echo.deliver(0.2);
      await until(`round ${attempt} is over`, async () =>
        [...(await loadRequests(system.db, ids)).values()].every((it) => it.attempt === attempt + 1),
      );
      // Every other round lets some requests get as far as an open order, to be cancelled at the platform.
      if (attempt % 2)
        await until('nothing is on its way to the platform', async () => {
          const state = { $in: ['matching', 'pending-merge', 'packed'] };
          return (await system.db.collection('requests').countDocuments({ state })) === 0;
        });
    }

    const last = ROUNDS + 1;
    const cancelled = new Set(ids.filter((_, number) => number % 2 === 1));
    await system.send(...[...cancelled].map((requestId) => ({ command: 'cancel', requestId, attempt: last })));
    await system.atRest(...cancelled);
    await system.send(
      ...ids.filter((id) => !cancelled.has(id)).map((requestId) => ({ command: 'confirm', requestId, attempt: last })),
    );
    const views = await finish(system, simulator, echo, ids);
    for (const { requestId, state, attempt, fill } of views) {
      expect(attempt, requestId).to.equal(last);
      const unserved = fill === 'backorder' ? 'backordered' : 'rejected';
      expect(state, requestId).to.be.oneOf(cancelled.has(requestId) ? ['cancelled'] : ['shipped', unserved]);
    }

    await expectAllAccountedFor(system, simulator, echo, views, copies);
  });
});
