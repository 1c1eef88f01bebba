import { expect } from 'chai';
import { traceCopy } from '../../../apps/operations/queries/trace.js';
import { startSimulator } from '../../../local/simulator/simulator.js';
import { DEFECTIVE } from '../../../local/tryton/staff.js';
import { range } from '../../../src/collections.js';
import { expectSound, snsOf } from '../../integration/maintenance/support.js';
import { newIsbn, reserve } from '../../support/books.js';
import { openSystem } from '../../support/system.js';
import { until } from '../../support/until.js';
import { SECRET, startStub } from '../fixtures.js';
import { openStockroom } from './stockroom.js';
import { useTryton } from './support.js';

describe('stock that is entered in Tryton alone', () => {
  const tryton = useTryton();
  const [book, other] = [newIsbn(), newIsbn()];
  let system, room, relay, sink, simulator, worker;
  let [isDown, onAnswer] = [false, () => {}];

  before(async () => {
    room = await openStockroom(tryton.staff);
    await room.deliver([{ sn: 'A', isbn: book }]);
    relay = await startStub(async (response, { url, headers: { authorization }, body }) => {
      if (isDown) return response.writeHead(503).end();
      const headers = { 'content-type': 'application/json', ...(authorization && { authorization }) };
      const answer = await fetch(new URL(url, tryton.url), { method: 'POST', headers, body });
      const text = await answer.text();
      onAnswer(text);
      response.writeHead(answer.status).end(text);
    });
    sink = await startStub((response) => response.writeHead(204).end());
    simulator = await startSimulator({ port: 0, callbackUrl: sink.url, secret: SECRET });
    system = await openSystem({
      OUTBOUND_PLATFORM: 'tryton',
      OUTBOUND_PLATFORM_URL: relay.url + new URL(tryton.url).pathname,
      OUTBOUND_PLATFORM_TOKEN: tryton.staff.token,
      OUTBOUND_PLATFORM_OPTIONS: JSON.stringify({ defectiveLocations: [DEFECTIVE], gradeField: 'product.description' }),
      OUTBOUND_PLATFORM_POLL: '500ms',
      OUTBOUND_PLATFORMS: JSON.stringify({ south: { url: simulator.url } }),
    });
    worker = await system.run({ simulator: undefined });
    await until('both feeds have begun', async () => (await system.db.collection('feeds').countDocuments()) === 2);
  });
  after(async () => {
    await system?.close();
    await Promise.all([simulator?.close(), relay?.close(), sink?.close()]);
  });

  /** Waits until the copies are so here, and then has a sync find no difference. */
  async function agreeOn(expected) {
    await until(JSON.stringify(expected), async () => {
      for (const [sn, fields] of Object.entries(expected)) expect(await traceCopy(system.db, sn)).to.include(fields);
      return true;
    });
    const { code, stdout, stderr } = await system.cli(['platform', 'sync', '--warehouse', 'main']);
    expect(code, stdout + stderr).to.equal(0);
  }
  const [FREE, GONE] = [{ status: 'available' }, { status: 'written-off' }];
  async function order(id, lines, terms = {}) {
    await system.send(reserve(id, lines, { autoConfirm: true, ...terms }));
    return (await system.untilState(id, 'ordered')).packages[0].packageId;
  }

  it('is loaded by a sync, and then comes by supplier shipments, less the lots that are no copies', async () => {
    const look = await system.cli(['platform', 'sync', '--warehouse', 'main']);
    expect(look.stdout, look.stderr).to.include('--apply would receive it');
    expect((await system.cli(['platform', 'sync', '--warehouse', 'main', '--apply'])).code).to.equal(0);
    const others = [
      { sn: 'MUG', isbn: 'mug' },
      { sn: 'CARTON', isbn: book, quantity: 12 },
    ];
    await room.deliver([...['B', 'C', 'D'].map((sn) => ({ sn, isbn: book })), ...others]);
    await agreeOn({ A: FREE, D: { ...FREE, warehouse: 'main', supplier: 'Example Press' } });
    expect(await system.db.collection('copies').distinct('_id')).to.eql(['A', 'B', 'C', 'D']);
  });

  it('is sold, returned and sold again', async () => {
    await tryton.staff.ship(await order('first', { [book]: 1 }));
    await agreeOn({ A: { status: 'shipped' } });
    await room.takeBack('A');
    await agreeOn({ A: FREE });
    await tryton.staff.ship(await order('second', { [book]: 1 }));
    await agreeOn({ A: { status: 'shipped' } });
    const movements = (await system.read('log')).flatMap(({ sn, movement }) => (sn === 'A' ? movement : []));
    expect(movements).to.eql(['received', 'reserved', 'shipped', 'restocked', 'reserved', 'shipped']);
  });

  it('moves between warehouses, goes bad and is graded', async () => {
    await room.move('D', 'main', 'north');
    await room.move('C', 'main', 'defective');
    await agreeOn({ D: { warehouse: 'north' }, C: { condition: 'defective' } });
    await room.move('C', 'defective', 'main');
    await room.grade('C', 'Like-New');
    await agreeOn({ C: { ...FREE, condition: 'good', grade: 'like-new' } });
  });

  it('replaces a held copy that is lost', async () => {
    const first = await order('unlucky', { [book]: 1 });
    await room.move('B', 'main', 'lost');
    const { packageId } = await until('it has another order', async () => {
      const { state, packages } = await system.show('unlucky');
      return state === 'ordered' && packages.find((it) => it.packageId !== first);
    });
    await tryton.staff.ship(packageId);
    await agreeOn({ B: GONE, C: { status: 'shipped' } });
    expect(await tryton.states(first)).to.eql(['cancelled']);
  });

  it('is counted and sold over the counter, each once although a worker is killed in mid-feed', async () => {
    await worker.stop();
    const copies = range(6).map((index) => ({ sn: `K${index}`, isbn: other }));
    await room.deliver(copies);
    const doomed = system.spawnWorker([]);
    await agreeOn({ K5: FREE });
    onAnswer = (text) => text.includes('"K0"') && doomed.child.kill('SIGKILL');
    await room.count({ K0: false, B: true });
    await doomed.finished;
    onAnswer = () => {};
    await room.sellOverCounter('K1');
    worker = await system.run({ simulator: undefined });
    await agreeOn({ K0: GONE, K1: GONE, B: FREE });
    const rows = (await system.read('log')).filter(({ sn }) => sn === 'K0');
    expect(new Set(rows.map(({ logId }) => logId)).size).to.equal(2);
  });

  it('ships half an order through Tryton and half through the simulator, while each is down in turn', async () => {
    const rare = newIsbn();
    await simulator.enter([
      { type: 'received', sn: 'S1', isbn: rare, warehouse: 'south' },
      { type: 'received', sn: 'S2', isbn: rare, warehouse: 'south' },
    ]);
    await agreeOn({ S2: { ...FREE, warehouse: 'south' } });
    const failing = async () =>
      (await system.cli(['status', '--json'])).json()[0].platforms.flatMap((it) => (it.failingSince ? it.name : []));
    const parcelIn = async (id, warehouse) => (await system.stored(id)).parts.find((it) => it.warehouse === warehouse);
    const halves = (id) =>
      system.send(reserve(id, { [other]: 1, [rare]: 1 }, { autoConfirm: true, warehouses: ['main', 'south'] }));

    isDown = true;
    await halves('halves');
    await until('south has shipped', async () => (await parcelIn('halves', 'south'))?.status === 'shipped');
    await until('Tryton is named', async () => (await failing()).join() === 'default');
    simulator.setBehaviour({ outage: true });
    isDown = false;
    await halves('again');
    for (const id of ['halves', 'again']) {
      const { packageId } = await until('Tryton has it', async () => {
        const parcel = await parcelIn(id, 'main');
        return parcel?.status === 'ordered' && parcel;
      });
      await tryton.staff.ship(packageId);
    }
    expect(snsOf(await system.untilState('halves', 'shipped'))).to.have.members(['K2', 'S1']);
    await until('south is named', async () => (await failing()).join() === 'south');
    expect((await (await fetch(`${worker.url}/healthz`)).json()).failingPlatforms.map(({ name }) => name)).to.eql([
      'south',
    ]);
    expect(await (await fetch(`${worker.url}/metrics`)).text()).to.match(
      /failing_since_seconds\{platform="south"\} [1-9]/,
    );
    simulator.setBehaviour({});
    await system.untilState('again', 'shipped');
    await expectSound(system);
    expect(await system.db.collection('flags').countDocuments()).to.equal(0);
  });
});
