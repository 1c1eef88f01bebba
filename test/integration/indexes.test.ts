import { expect } from 'chai';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { explain, queriesIn, recordCommands } from '../support/queries.js';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';

/** EOF is the plan for a collection that does not exist, which would prove nothing. */
const BAD_STAGES = ['COLLSCAN', 'SORT', 'EOF'];

const nameOf = (query) => Object.entries(query)[0].join(' ');

/** What decides the plan: the fields and operators, and whether a list has one value or several. */
function shapeOf(query) {
  const blank = (field, value) => {
    if (field === 'u') return undefined;
    if (value instanceof Map) return [...value].join();
    if (field === '$in') return Math.min(value.length, 2);
    return typeof value === 'object' ? value : typeof value;
  };
  return `${nameOf(query)} ${JSON.stringify(query, blank)}`;
}

/** Once for each takeover, the guard against a restore reads all the checkpoints: four for each partition. */
const isRestoreGuard = (query) => query.find === 'checkpoints' && !query.filter._id;
const isSimulator = (query) => nameOf(query).includes(' simulated');

describe('the queries of the workers', () => {
  let system, queries, forLevels;

  async function faultsOf(some) {
    const faults = [];
    for (const query of some) {
      const { stages } = await explain(system.db, query, 'queryPlanner');
      expect(stages, shapeOf(query)).not.to.deep.equal([]);
      for (const stage of stages) if (BAD_STAGES.includes(stage)) faults.push(`${stage} in ${shapeOf(query)}`);
    }
    return faults;
  }

  before(async () => {
    system = await openSystem();
    const { events, started: service } = await recordCommands(() => system.run());
    service.simulator.setBehaviour({ shipAfterMs: 0, byRecipient: { again: { shipAfterMs: null } } });
    const [big, small, rare] = [newIsbn(0), newIsbn(1), newIsbn(2)];
    const named = copiesOf(big, 600).at(-1).sn;
    const confirmed = { autoConfirm: true };

    await system.stock([...copiesOf(big, 600), ...copiesOf(small, 5)]);
    await system.stock([{ operation: 'write-off', ...copiesOf(big, 600).at(-2) }]);
    await system.send(
      reserve('named', {}, { ...confirmed, lines: [{ isbn: big, quantity: 1, sns: [named] }] }),
      reserve('short', { [big]: 1, [small]: 50 }),
      reserve('waiting', { [rare]: 1 }, { ...confirmed, fill: 'backorder' }),
      reserve('again', { [big]: 200, [small]: 2 }, confirmed),
    );
    await system.untilState('short', 'rejected');
    await system.untilState('waiting', 'backordered');
    await system.untilState('again', 'ordered');
    await system.send({ command: 'cancel', requestId: 'again', attempt: 1 });
    await system.untilState('again', 'cancelled');
    service.simulator.setBehaviour({ shipAfterMs: 0, byRecipient: {} });
    await system.send({ command: 'reoutbound', requestId: 'again', attempt: 1 });
    await system.stock(copiesOf(rare, 1));
    await system.untilState('again', 'shipped', 2);
    await system.untilState('waiting', 'shipped');
    expect((await system.untilState('named', 'shipped')).lines[0].sns).to.deep.equal([named]);
    await system.atRest('named', 'waiting', 'again');
    const graded = newIsbn(3);
    const [stays, moves] = copiesOf(graded, 2, { grade: 'good' });
    await system.stock([stays, moves]);
    await system.stock([{ operation: 'move', sn: moves.sn, isbn: graded, warehouse: 'north' }]);
    const lines = [{ isbn: graded, quantity: 2, grades: ['new', 'good'] }];
    await system.send(reserve('split', {}, { ...confirmed, lines, warehouses: ['main', 'north'] }));
    await system.untilState('split', 'shipped');
    await system.send(reserve('before', { [small]: 1 }));
    await system.untilState('before', 'reserved');
    await service.stop();

    // Only a new owner has to read books, and look up who holds the copies of an unsaved one. It also finds the sweep due.
    await system.db.collection('partitions').updateMany({}, { $set: { sweepAt: 0 } });
    await system.db.collection('partitions').updateOne({ _id: '1' }, { $set: { unsaved: [small] } });
    const successor = await recordCommands(() => system.run());
    await system.send(reserve('after', { [small]: 1 }));
    await system.untilState('after', 'reserved');
    await until('the sweep lists books', () =>
      successor.events.some(({ command }) => command.hint === 'byPartition' && command.find === 'books'),
    );

    await system.caughtUp();
    const before = successor.events.length;
    await fetch(`${successor.started.url}/v1/stock?isbn=${graded}&isbn=${small}`);
    forLevels = successor.events.slice(before).flatMap(queriesIn);

    const sent = [...events, ...successor.events]
      .flatMap(queriesIn)
      .filter((query) => !isRestoreGuard(query) && !isSimulator(query));
    queries = [...new Map(sent.map((query) => [shapeOf(query), query])).values()];
    await successor.started.stop();
  });
  after(() => system.close());

  it('were recorded for every collection of the hot path', () => {
    const changed = ['requests', 'holds', 'books', 'partitions', 'packages'];
    expect(queries.map(nameOf)).to.include.members([
      ...[...changed, 'pages', 'copies', 'operations', 'openPackages', 'outbox'].map((name) => `find ${name}`),
      ...[...changed, 'checkpoints'].map((name) => `update ${name}`),
      ...['holds', 'pages', 'openPackages', 'outbox'].map((name) => `delete ${name}`),
    ]);
  });

  it('read no holds for availability', () => {
    expect(forLevels.map(nameOf).filter((name) => name.endsWith('holds'))).to.deep.equal([]);
    expect(forLevels.map(nameOf)).to.include('find books');
  });

  it('use an index, and sort nothing in memory', async () => {
    expect(await faultsOf(queries)).to.deep.equal([]);
  });

  it('would be caught sorting in memory', async () => {
    const unordered = { ...queries.find(({ find }) => find === 'outbox'), sort: { at: 1 } };
    expect((await faultsOf([unordered])).join()).to.match(/^SORT in find outbox/);
  });

  it('are caught scanning once an index is dropped', async () => {
    await system.db.collection('holds').dropIndex('oneHolder');
    const faults = (await faultsOf(queries)).join();
    expect(faults).to.include('COLLSCAN in find holds');
  });
});
