import { expect } from 'chai';
import { listRequests } from '../../apps/operations/queries/list.js';
import { range } from '../../src/collections.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../support/books.js';
import { TOKEN_SETTINGS, TOKENS } from '../support/browser.js';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';

const BUYER = { ...ADDRESS, recipient: "Zoë O'Sample-Reader", phone: '+44 (0)20 7946 0018' };

describe('finding a request by what its buyer knows', () => {
  const [book, other] = ['9780306406157', newIsbn()];
  let system, service, parcel;
  const idsOf = async (query) =>
    (await listRequests(system.deployment, query)).requests.map(({ requestId }) => requestId);
  const untilFound = (query, ids) =>
    until(`${JSON.stringify(query)} finds ${ids}`, async () => String(await idsOf(query)) === String(ids));
  const get = (query, token) =>
    fetch(`${service.url}/v1/requests?${new URLSearchParams(query)}`, {
      headers: { authorization: `Bearer ${token}` },
    });

  before(async () => {
    system = await openSystem(TOKEN_SETTINGS);
    service = await system.run();
    service.simulator.setBehaviour({ shipAfterMs: 0 });
    await system.stock([...copiesOf(book, 2), ...copiesOf(other, 30)]);
    await system.send(reserve('SO-1001/a', { [book]: 1 }, { address: BUYER, autoConfirm: true, source: 'shop' }));
    [parcel] = (await system.untilState('SO-1001/a', 'shipped')).packages;
    const address = { ...ADDRESS, recipient: '王 小明', phone: '0161 946 0018' };
    await system.send(reserve('live', { [book]: 1, [other]: 1 }, { address }));
    await untilFound({ isbn: other }, ['live']);
    await untilFound({ trackingNumber: `${parcel.trackingNumbers[0]}.` }, ['SO-1001/a']);
  });
  after(() => system?.close());

  const FOUND = [
    ...['zoe osample reader', 'ZOË O’SAMPLE–READER', 'reader', 'Reader, Zoe O Sample'].map((recipient) => [
      { recipient },
      ['SO-1001/a'],
    ]),
    ...['020 7946 0018', '+442079460018', '0044-20-7946-0018', '７９４６ ００１８'].map((phone) => [
      { phone },
      ['SO-1001/a'],
    ]),
    [{ recipient: '王小明' }, ['live']],
    [{ recipient: 'Zo' }, []],
    [{ recipient: '…' }, []],
    [{ phone: '946 0018' }, ['live', 'SO-1001/a']],
    [{ phone: 'none' }, []],
    [{ requestId: 'so 1001 A' }, ['SO-1001/a']],
    [{ isbn: '0-306-40615-2' }, ['live', 'SO-1001/a']],
    [{ isbn: book, state: 'shipped' }, ['SO-1001/a']],
    [{ isbn: other, recipient: 'Zoe' }, []],
    [{ enteredSince: '1h', state: 'reserved' }, ['live']],
    [{ enteredUntil: '1h' }, []],
  ];
  for (const [query, ids] of FOUND)
    it(`finds ${ids.join(', ') || 'nothing'} by ${JSON.stringify(query)}`, async () =>
      expect(await idsOf(query)).to.eql(ids));

  it('finds an order id and a tracking number as they are read out, also on the command line', async () => {
    const spoken = (id) => [...id.toLowerCase().replace(/\W/g, '')].join(' ');
    expect(await idsOf({ orderId: spoken(parcel.orderId) })).to.eql(['SO-1001/a']);
    const { stdout } = await system.cli([
      'list',
      '--tracking-number',
      spoken(parcel.trackingNumbers[0]),
      '--recipient',
      'zoe',
    ]);
    expect(stdout)
      .to.include('SO-1001/a')
      .and.include(`since ${(await system.show('SO-1001/a')).since}`);
  });

  it('filters by when a request entered its state, and not by its start', async () => {
    const { startedAt, since } = await system.show('SO-1001/a');
    expect(startedAt).not.to.equal(since);
    expect([await idsOf({ enteredSince: since, source: 'shop' }), await idsOf({ enteredUntil: since })]).to.eql([
      ['SO-1001/a'],
      [],
    ]);
  });

  it("needs a read-write token for names and phones, and keeps to the token's source", async () => {
    for (const query of [{ recipient: 'zoe' }, { phone: '9460018' }])
      expect((await get(query, TOKENS.read)).status).to.equal(403);
    expect((await get({ isbn: book }, TOKENS.read)).status).to.equal(200);
    const { requests } = await (await get({ phone: '9460018' }, TOKENS.shop)).json();
    expect(requests.map(({ requestId }) => requestId)).to.eql(['SO-1001/a']);
    expect(JSON.stringify([system.logLines, await system.db.collection('searchKeys').find().toArray()])).not.to.match(
      /zoe|9460018/i,
    );
  });

  it('pages through a book, each request once', async () => {
    const ids = range(25).map((number) => `many-${number}`);
    await system.send(...ids.map((id) => reserve(id, { [other]: 1 })));
    await until('all are indexed', async () => (await idsOf({ isbn: other })).length === 26);
    const seen = [];
    for (let cursor, isFirst = true; cursor || isFirst; isFirst = false) {
      const page = await listRequests(system.deployment, { isbn: other, limit: '4', cursor });
      seen.push(...page.requests.map(({ requestId }) => requestId));
      ({ cursor } = page);
    }
    expect(seen).to.have.members([...ids, 'live']);
  });

  it("names no other source's request in a cursor", async () => {
    for (const [id, source] of [
      ['mine-1', 'app'],
      ['theirs', 'rival'],
      ['mine-2', 'app'],
    ]) {
      await system.send(reserve(id, { [other]: 99 }, { source }));
      await system.atRest(id);
    }
    await untilFound({ isbn: other, state: 'rejected' }, ['mine-2', 'theirs', 'mine-1']);
    const { cursor } = await listRequests(system.deployment, { isbn: other, source: 'app', limit: '1' });
    expect(Buffer.from(cursor, 'base64url').toString()).to.include('mine-2');
  });

  it('follows an amend', async () => {
    await system.send({
      command: 'amend',
      requestId: 'live',
      commandId: 'a',
      address: { ...ADDRESS, recipient: 'New Name' },
    });
    expect(await idsOf({ recipient: '王小明' })).to.eql([]);
    await untilFound({ recipient: 'new name' }, ['live']);
  });

  it('finds nothing after an erasure, and soon keeps no trace', async () => {
    const keys = async () => (await system.db.collection('searchKeys').findOne({ _id: 'SO-1001/a' })).keys;
    expect((await keys()).length).to.be.above(4);
    await system.send({ command: 'erase', requestId: 'SO-1001/a', source: 'shop' });
    expect([await idsOf({ recipient: 'zoe' }), await idsOf({ phone: BUYER.phone })]).to.eql([[], []]);
    await until('only its ids and its book are left', async () => (await keys()).length === 4);
  });

  it('builds the index anew for the requests of a restored database', async () => {
    await system.stopWorkers();
    await system.db.collection('searchKeys').deleteMany();
    expect((await system.cli(['recover'])).code).to.equal(0);
    await system.run();
    await untilFound({ isbn: book }, ['live', 'SO-1001/a']);
  });
});
