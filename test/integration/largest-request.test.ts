import { expect } from 'chai';
import { untilAtRest } from '../../apps/operations/queries/awaiting.js';
import { range } from '../../src/collections.js';
import { LIMITS } from '../../src/contract/limits.js';
import { newIsbn, reserve } from '../support/books.js';
import { openSystem, type System } from '../support/system.js';

describe('the largest request', () => {
  let system: System;
  before(async () => {
    system = await openSystem();
    await system.run();
  });
  after(() => system.close());

  // The worst case for document and record sizes: the longest SNs, as many named as may be, all in one partition.
  it('is reserved, cancelled, sent out again and shipped', async function () {
    this.timeout(300_000);
    const perLine = LIMITS.copiesPerRequest / LIMITS.linesPerRequest;
    const lines = range(LIMITS.linesPerRequest).map(() => {
      const isbn = newIsbn(0);
      return { isbn, all: range(perLine).map((index) => `${isbn}-${index}`.padEnd(LIMITS.snBytes, 'x')) };
    });
    await system.stock(lines.flatMap(({ isbn, all }) => all.map((sn) => ({ sn, isbn }))));
    const named = LIMITS.namedSnsPerRequest / LIMITS.linesPerRequest;
    const requestId = 'r'.repeat(LIMITS.idBytes);

    await system.send(
      reserve(
        requestId,
        {},
        { lines: lines.map(({ isbn, all }) => ({ isbn, quantity: perLine, sns: all.slice(-named) })) },
      ),
    );
    expect((await system.atRest(requestId))[0].state).to.equal('reserved');
    await system.send(
      ...[
        ['cancel', 1],
        ['reoutbound', 1],
        ['confirm', 2],
      ].map(([command, attempt]) => ({ command, requestId, attempt })),
    );
    await untilAtRest(system.db, [requestId], { signal: AbortSignal.timeout(240_000) });
    expect(await system.show(requestId)).to.include({ state: 'shipped', attempt: 2 });

    const parts = (await system.read('events')).filter((event) => event.type === 'shipped');
    expect(new Set(parts.flatMap((part) => part.lines.flatMap((line) => line.sns))).size).to.equal(
      LIMITS.copiesPerRequest,
    );
    expect(parts.flatMap((part) => part.packages)).to.have.length(LIMITS.copiesPerRequest / 500);
  });
});
