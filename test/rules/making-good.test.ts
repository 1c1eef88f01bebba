import { expect } from 'chai';
import { Book, emptyBook } from '../../processors/matching/rules/book.js';
import { decide as match } from '../../processors/matching/rules/decide.js';
import { Stock } from '../../processors/matching/rules/stock.js';
import { decide } from '../../processors/requests/rules/decide.js';
import { loadConfig } from '../../src/config/config.js';
import { parseCommand } from '../../src/input/command.js';
import { parseStockOperation } from '../../src/input/stock-operation.js';
import { newWarehouse, Warehouses } from '../../src/warehouses.js';
import { isbn, reserve } from '../support/books.js';

const [A, B] = [1, 2].map(isbn);
const EITHER = { warehouses: ['north', 'south'] };
const UNSPLIT = { ...EITHER, split: false };

class Loaded extends Map {
  get(key) {
    return super.get(key) ?? null;
  }
}

/** The rules of requests and of matching together. A test plays packing and dispatch. */
function open(copies) {
  const config = loadConfig({});
  const warehouses = { known: new Warehouses(EITHER.warehouses.map(newWarehouse), 'main') };
  const stock = Object.assign(new Stock(config, new Set(), warehouses), {
    copies: new Loaded(),
    holdings: new Loaded(),
  });
  for (const book of [A, B]) stock.books.set(book, new Book(emptyBook(book, 0), false, config.grades));
  const requests = {};
  const events = [];
  let [now, count] = [1e12, 0];
  function send(to, value) {
    const context = {
      now: ++now,
      partition: 0,
      nextNumber: () => 1,
      layout: { eventEpoch: 1, partitions: 1 },
      nextNumber: () => ++count,
    };
    for (const queue = [{ to, value }]; queue.length > 0;) {
      const { to, value } = queue.shift();
      if (to === 'events') events.push(value);
      if (to === 'matching') queue.push(...match(stock, value, context).out);
      if (to !== 'requests') continue;
      const id = value.requestId ?? value.id;
      const { state, out } = decide(requests[id] ?? null, value, context, { ...config, warehouses });
      requests[id] = state;
      queue.push(...out);
    }
  }
  const tell = (requestId, kind, fields = {}, part = 0) => {
    const { attempt, parts } = requests[requestId];
    const usual = { packageId: 'P', orderId: 'O', cause: 'requested', detail: null, final: true, shipments: [] };
    const lists = { copies: [], sns: [], flags: [], obstacles: [] };
    send('requests', { kind, requestId, attempt, part, round: parts[part].round, ...usual, ...lists, ...fields });
  };
  const site = {
    requests,
    events,
    send,
    tell,
    /** `a1@north` is a copy of A in north. */
    receive(...names) {
      for (const [sn, warehouse] of names.map((name) => name.split('@')))
        send('matching', parseStockOperation({ sn, isbn: sn.startsWith('a') ? A : B, warehouse }));
    },
    reserve: (id, lines, terms) => send('requests', parseCommand(reserve(id, lines, { autoConfirm: true, ...terms }))),
    command: (requestId, command, fields) =>
      send('requests', parseCommand({ command, requestId, attempt: 1, commandId: `c${++count}`, ...fields })),
    order: (id, part) => ['Packed', 'Ordered'].forEach((kind) => tell(id, kind, {}, part)),
    shipLate: (id, sn) => tell(id, 'ShippedLate', { isbn: A, sn, trackingNumber: null, carrier: null }),
    close(name) {
      const closed = (it) => (it.name === name ? { ...it, closed: { at: now, move: true } } : it);
      warehouses.known = new Warehouses(warehouses.known.stored.map(closed), 'main');
    },
    due: (id) => ((now = requests[id].dueAt), send('requests', { kind: 'Due', id })),
    of: (id) => [requests[id].state, ...requests[id].lines.flatMap(({ sns }) => sns).sort()],
  };
  site.receive(...copies);
  return site;
}

describe('requests and matching together', () => {
  it('fills two unsplit backorders in turn from copies that arrive in both warehouses', () => {
    const site = open([]);
    for (const id of ['older', 'newer']) site.reserve(id, { [A]: 2 }, { ...UNSPLIT, fill: 'backorder' });
    site.receive('a1@north', 'a2@south', 'a3@north', 'a4@south');
    expect([site.of('older'), site.of('newer')]).to.eql([
      ['pending-merge', 'a1', 'a3'],
      ['pending-merge', 'a2', 'a4'],
    ]);
  });

  it('passes a copy on to the next backorder when the older cannot use it', () => {
    const site = open(['a1@north', 'b1@south']);
    site.reserve('older', { [A]: 1, [B]: 1 }, { ...UNSPLIT, fill: 'backorder' });
    site.reserve('newer', { [A]: 1 }, { warehouse: 'north', fill: 'backorder' });
    site.receive('a2@north');
    expect([site.of('older')[0], site.of('newer')]).to.eql(['backordered', ['pending-merge', 'a2']]);
  });

  it('moves an unsplit request whole when a copy is refused, or nothing ships', () => {
    for (const setback of [
      ['OrderCancelled', { cause: 'platformRefused', detail: 'unknown-copy', sns: ['a1'] }],
      ['OrderShipped'],
    ]) {
      const site = open(['a1@north', 'b1@north', 'a2@south', 'b2@south']);
      site.reserve('r', { [A]: 1, [B]: 1 }, UNSPLIT);
      site.order('r');
      site.tell('r', ...setback);
      expect(site.of('r')).to.eql(['pending-merge', 'a2', 'b2']);
    }
  });

  it('waits for a spare that an amend may give back', () => {
    const site = open(['a1', 'a2', 'b1']);
    for (const [id, book] of Object.entries({ paid: A, fickle: B })) {
      site.reserve(id, { [book]: 1 });
      site.order(id);
    }
    site.command('fickle', 'amend', { lines: [A, B].map((isbn) => ({ isbn, quantity: 1 })) });
    site.tell('paid', 'OrderShipped');
    expect(site.of('paid')).to.eql(['matching']);
    site.tell('fickle', 'CancelRefused', { detail: 'already-picking' });
    site.due('paid');
    expect(site.of('paid')).to.eql(['pending-merge', 'a2']);
  });

  it('moves what a backorder has ordered out of a closed warehouse', () => {
    const site = open(['a1@north']);
    site.reserve('r', { [A]: 1, [B]: 1 }, { ...EITHER, fill: 'backorder', shipAvailable: true });
    site.order('r');
    site.receive('a2@south');
    site.close('north');
    site.send('requests', { kind: 'Review', requestId: 'r', cleared: [], moveFrom: ['north'] });
    site.tell('r', 'OrderCancelled');
    expect(site.of('r')).to.eql(['backordered', 'a2']);
  });

  it('ends shipped, and refuses a waiting re-outbound, when a copy leaves late during a cancel', () => {
    const site = open(['a1', 'a2']);
    site.reserve('r', { [A]: 1 });
    site.order('r');
    site.tell('r', 'OrderShipped');
    site.order('r', 1);
    for (const command of ['cancel', 'reoutbound']) site.command('r', command);
    site.shipLate('r', 'a1');
    site.tell('r', 'OrderCancelled', {}, 1);
    expect([site.of('r'), site.events.at(-1).reason]).to.eql([['shipped', 'a1'], 'already-shipped']);
  });

  it('refuses a re-outbound once a copy has left after the attempt ended', () => {
    const site = open(['a1']);
    site.reserve('r', { [A]: 1 });
    site.order('r');
    site.tell('r', 'OrderShipped');
    site.shipLate('r', 'a1');
    site.receive('a2');
    site.command('r', 'reoutbound');
    expect([site.requests.r.attempt, site.events.at(-1).reason]).to.eql([1, 'already-shipped']);
  });

  it('sends the rest although an unknown SN left beside a part that was whole', () => {
    const site = open(['a1@north', 'b1@south']);
    site.reserve('r', { [A]: 1, [B]: 1 }, EITHER);
    for (const part of [0, 1]) site.order('r', part);
    site.tell('r', 'OrderShipped', { shipments: [{ trackingNumber: null, sns: ['a1'] }], flags: ['flag'] });
    site.tell('r', 'OrderShipped', {}, 1);
    site.receive('b2@south');
    site.command('r', 'reoutbound');
    expect(site.of('r')).to.eql(['pending-merge', 'b2']);
  });
});
