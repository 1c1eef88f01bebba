import { expect } from 'chai';
import { connect } from '../../src/client/index.js';
import { openWithScriptedPlatform } from '../platform/scripted.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../support/books.js';
import { until } from '../support/until.js';
import { expectSound, snsOf } from './maintenance/support.js';

describe('a request whose packages have separate fates', () => {
  let system, worker, client;
  before(async () => {
    system = await openWithScriptedPlatform();
    worker = await system.run();
    client = await connect({ settings: system.env });
  });
  after(async () => {
    await client?.close();
    await system?.close();
  });

  const orderWith = (sn) =>
    [...system.platform.orders.values()].findLast(({ items }) => items.some((it) => it.sn === sn));
  const ship = (sn) =>
    Object.assign(orderWith(sn), {
      status: 'shipped',
      shipments: [{ trackingNumber: `TRK-${sn}`, carrier: 'Example Post', sns: [sn] }],
    });
  const eventOf = (requestId, type) =>
    until(`${requestId} has ${type}`, async () =>
      (await system.read('events')).find((event) => event.requestId === requestId && event.type === type),
    );

  /** One copy in north and one in south, both ordered. */
  async function split(requestId) {
    const [north, south] = ['north', 'south'].map((warehouse) => copiesOf(newIsbn(), 1, { warehouse })[0]);
    await system.stock([north, south]);
    const fields = { warehouses: ['north', 'south'], autoConfirm: true, address: { ...ADDRESS, recipient: requestId } };
    await system.send(reserve(requestId, { [north.isbn]: 1, [south.isbn]: 1 }, fields));
    await system.untilState(requestId, 'ordered');
    return { north, south };
  }

  const CANCELS = {
    async client(requestId) {
      const { reason, event } = await (
        await client.cancel({ requestId, attempt: 1 })
      )
        .outcome()
        .catch((error) => error);
      expect(snsOf(await client.lookUp(requestId))).to.eql(snsOf(event));
      return [reason, event.cancelledSns, snsOf(event)];
    },
    async HTTP(requestId) {
      const call = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{"attempt":1}' };
      const response = await fetch(`${worker.url}/v1/requests/${requestId}/cancel?wait=40s`, call);
      const { reason, cancelledSns, remainingSns } = await response.json();
      expect(response.status).to.equal(409);
      return [reason, cancelledSns, remainingSns];
    },
    async 'command line'(requestId) {
      const { stdout } = await system.cli(['cancel', requestId, '--wait']);
      const [, reason, cancelled, remaining] = /refused \((.*?)\).*\n.*cancelled: (.*)\n.*going: (.*)/.exec(stdout);
      return [reason, [cancelled], [remaining]];
    },
  };
  for (const [entrance, cancel] of Object.entries(CANCELS)) {
    it(`tells the ${entrance} which copies a cancel took back, when one warehouse refuses`, async () => {
      const requestId = entrance.slice(0, 4);
      const { north, south } = await split(requestId);
      orderWith(north.sn).isPicked = true;
      expect(await cancel(requestId)).to.eql(['partly-cancelled', [south.sn], [north.sn]]);
      ship(north.sn);
      expect((await system.untilState(requestId, 'partially-shipped')).cancelledSns).to.eql([south.sn]);
    });
  }

  it('says so too when one half has shipped', async () => {
    const { north, south } = await split('half-gone');
    ship(north.sn);
    await eventOf('half-gone', 'parcel-shipped');
    expect(await CANCELS.HTTP('half-gone')).to.eql(['partly-cancelled', [south.sn], [north.sn]]);
  });

  it('announces a parcel as it leaves, lets the other be paused and readdressed, and announces a return', async () => {
    const requestId = 'halves';
    const { north, south } = await split(requestId);
    ship(north.sn);
    const { state, sns, packages } = await eventOf(requestId, 'parcel-shipped');
    expect([state, sns, packages.map(({ shipments }) => shipments.map((it) => ({ ...it })))]).to.eql([
      'ordered',
      [north.sn],
      [[{ trackingNumber: `TRK-${north.sn}`, carrier: 'Example Post' }]],
    ]);

    await (await client.pause({ requestId })).outcome();
    expect(orderWith(south.sn).status).to.equal('cancelled');
    const dropping = await client.amend({ requestId, lines: [{ isbn: south.isbn, quantity: 1 }] });
    expect(await dropping.outcome().catch(({ reason }) => reason)).to.equal('already-shipped');
    await (await client.amend({ requestId, address: { ...ADDRESS, line1: '2 Other Street' } })).outcome();
    await (await client.resume({ requestId })).outcome('ordered');
    expect([north, south].map(({ sn }) => orderWith(sn).address.line1)).to.eql([ADDRESS.line1, '2 Other Street']);
    ship(south.sn);
    expect(snsOf(await system.untilState(requestId, 'shipped'))).to.eql([north.sn, south.sn]);

    await system.stock([{ operation: 'restock', sn: north.sn, isbn: north.isbn }]);
    expect(await eventOf(requestId, 'returned')).to.deep.include({ state: 'shipped', sns: [north.sn] });
    expect((await system.cli(['show', requestId])).stdout).to.include(`parcel-shipped  ${north.sn}  TRK-${north.sn}`);
    await expectSound(system);
  });
});
