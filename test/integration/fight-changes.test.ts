import { expect } from 'chai';
import { loadRequests } from '../../processors/requests/index.js';
import { seededRandom } from '../../local/seeded-random.js';
import { groupBy, range } from '../../src/collections.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../support/books.js';
import { echoOf, expectAllAccountedFor, finish } from '../support/fight.js';
import { openSystem, type System } from '../support/system.js';
import { until } from '../support/until.js';

const [REQUESTS, ROUNDS, BOOKS, COPIES_PER_BOOK] = [200, 8, 12, 12];
const SEED = Number(process.env.SEED ?? 16);

const isRefusal = ({ type }) => type === 'command-refused' || type.endsWith('-failed');
const quantitiesOf = (lines) => Object.fromEntries(lines.map(({ isbn, quantity }) => [isbn, quantity]));

describe(`${REQUESTS} requests that are amended, paused, resumed and cancelled, with every message repeated`, () => {
  const random = seededRandom(SEED);
  const pick = (items) => items[Math.floor(random() * items.length)];
  const books = range(BOOKS).map(() => newIsbn());
  const copies = books.flatMap((book) => copiesOf(book, COPIES_PER_BOOK));
  const ids = range(REQUESTS).map((number) => `r${number}`);
  // So few that packages are shared, and one request's change repacks another.
  const anAddress = () => ({ ...ADDRESS, line1: `${pick(range(15))} Example Street` });

  let system: System;
  let simulator, echo, views, eventsOf, wishes;
  /** In the order of their partitions. */
  const sent = [];

  function aCommand({ requestId, lines: [own] }) {
    const lines = pick([[own], [own, { isbn: pick(books), quantity: 1 }], [{ isbn: pick(books), quantity: 1 }]]);
    const changes = [
      { command: 'amend', address: anAddress() },
      { command: 'amend', lines: lines.filter((line, index) => index === 0 || line.isbn !== own.isbn) },
      { command: 'amend', lines: [own], address: anAddress() },
      { command: 'pause' },
      { command: 'resume' },
      { command: 'resume' },
    ];
    const command = random() < 0.025 ? { command: 'cancel', everyAttempt: true } : pick(changes);
    return { ...command, requestId };
  }

  function send(commands) {
    const named = commands.map((command, index) => ({ ...command, commandId: `c${sent.length + index}` }));
    sent.push(...named);
    return system.send(...named);
  }

  /** What a request's accepted commands ask for in the end, going by the answers that its sender got. */
  function wishOf(commands) {
    const wish = { isPaused: false, isCancelled: false };
    for (const { requestId, commandId, command, address, lines } of commands) {
      const answers = eventsOf.get(requestId).filter((event) => [event.commandId, event.inReplyTo].includes(commandId));
      if (answers.some(isRefusal)) continue;
      expect(
        answers.some(({ type, state }) => type === state),
        `${requestId} has an answer to ${commandId}`,
      ).to.equal(true);
      Object.assign(wish, address && { address }, lines && { lines });
      if (command === 'pause' || command === 'resume') wish.isPaused = command === 'pause';
      wish.isCancelled ||= command === 'cancel';
    }
    return wish;
  }

  before(async function () {
    this.timeout(400_000);
    system = await openSystem();
    ({ simulator } = await system.run());
    const faults = { callbackTwice: 0.3, errorAfterEffect: 0.02, cancelPending: 0.05, lateMs: 50 };
    simulator.setBehaviour({ shipAfterMs: null, cancelRefused: 0.05, cancelOvertaken: 0.03, ...faults });
    echo = echoOf(system, random);
    await system.stock(copies);

    // The first sixty take most copies. The others queue for whatever those let go of, if only for a moment.
    const reserves = ids.map((id, number) => {
      const fill = number < 60 ? ['all', 'partial'][number % 2] : 'backorder';
      const quantities = { [books[number % BOOKS]]: 1, [books[(number + 5) % BOOKS]]: 1 };
      return reserve(id, quantities, { fill, autoConfirm: number % 5 > 0, address: anAddress() });
    });
    await send(reserves.slice(0, 60));
    await until('they have their copies', async () => {
      return (await system.db.collection('requests').countDocuments({ state: 'matching' })) === 0;
    });
    await send(reserves.slice(60));

    for (let round = 0; round < ROUNDS; round++) {
      const open = (await simulator.orders()).filter(({ status }) => status === 'open');
      // Some get two commands, of which the second must wait for the first. Meanwhile the warehouse ships an order.
      const commands = [...reserves, ...reserves.filter(() => random() < 0.3)].map(aCommand);
      await Promise.all([send(commands), open.length > 0 && simulator.intervene(pick(open).packageId, 'ship')]);
      await echo.deliver(0.2);
      const isBusy = ({ change, state }) => change || ['pending-merge', 'packed'].includes(state);
      // Every other round meets open orders, and the rest meet requests on their way.
      if (round % 2)
        await until(
          'the orders are placed',
          async () => ![...(await loadRequests(system.db, ids)).values()].some(isBusy),
        );
    }
    await system.send(...ids.map((requestId) => ({ command: 'confirm', requestId, attempt: 1 })));
    views = await finish(system, simulator, echo, ids);
    eventsOf = groupBy(await system.read('events'), ({ requestId }) => requestId);
    const commandsOf = groupBy(sent, ({ requestId }) => requestId);
    wishes = new Map(ids.map((id) => [id, wishOf(commandsOf.get(id))]));
  });
  after(() => system?.close());

  it('meet every kind of answer, and backorders that still wait', () => {
    const told = [...eventsOf.values()].flat().map(({ type, command, reason }) => `${type} ${command} ${reason}`);
    expect([...new Set(told)]).to.include.members([
      'pending-merge amend null',
      'reserved pause null',
      'pending-merge resume null',
      'pending-merge null package-cancelled',
      'amend-failed amend out-of-stock',
      'command-refused amend already-shipped',
    ]);
    expect(told.filter((text) => text.endsWith('cancel-refused'))).not.to.eql([]);
    expect(views.map(({ state }) => state)).to.include.members(['backordered', 'reserved', 'shipped', 'cancelled']);
  });

  it('each end as their last accepted command says', () => {
    for (const { requestId, state, paused, lines, fill, waitingCommands } of views) {
      const wish = wishes.get(requestId);
      const served = wish.isCancelled ? 'cancelled' : wish.isPaused ? 'reserved' : 'shipped';
      const lacks = fill === 'backorder' && lines.some(({ sns, quantity }) => sns.length < quantity);
      expect([state, paused !== null, quantitiesOf(lines), waitingCommands], requestId).to.eql([
        lacks && !wish.isCancelled ? 'backordered' : served,
        wish.isPaused && !wish.isCancelled,
        quantitiesOf(wish.lines),
        [],
      ]);
    }
  });

  it('lose no copy that they kept', async () => {
    const releases = groupBy(
      (await system.read('log')).filter(({ movement, reason }) => movement === 'released' && reason !== 'contended'),
      ({ requestId }) => requestId,
    );
    for (const view of views.filter(({ state }) => state !== 'cancelled')) {
      // An event that is published again lists the copies of that later time.
      const firsts = [...groupBy(eventsOf.get(view.requestId), ({ version }) => version).values()].map(([it]) => it);
      const steps = [...firsts, view].map(({ lines }) => lines).filter((lines) => lines.length > 0);
      steps.slice(1).forEach((lines, index) => {
        for (const { isbn, quantity, sns } of lines) {
          const before = steps[index].find((line) => line.isbn === isbn)?.sns ?? [];
          const kept = before.filter((sn) => sns.includes(sn));
          expect(kept, `${view.requestId} of ${isbn}`).to.have.length(Math.min(before.length, quantity));
        }
      });
      const snsAt = steps.map((lines) => lines.flatMap(({ sns }) => sns));
      const wasKept = ({ sn }) => snsAt.every((sns) => sns.includes(sn));
      expect((releases.get(view.requestId) ?? []).filter(wasKept), view.requestId).to.eql([]);
    }
  });

  it('ship to no address that was replaced', async () => {
    const orders = await system.db.collection('simulatedPlatformOrders').find().toArray();
    const shipped = orders.map(({ state }) => state).filter(({ order }) => order?.status === 'shipped');
    const lineOf = new Map(shipped.flatMap(({ order, address }) => order.items.map(({ sn }) => [sn, address.line1])));
    for (const { requestId, lines } of views.filter(({ state }) => state === 'shipped')) {
      for (const sn of lines.flatMap(({ sns }) => sns))
        expect(lineOf.get(sn), `${sn} of ${requestId}`).to.equal(wishes.get(requestId).address.line1);
    }
  });

  it('leave no orphan order, and a clean audit', () => expectAllAccountedFor(system, simulator, echo, views, copies));
});
