import { expect } from 'chai';
import { toStored } from '../../processors/requests/stored.js';
import { parse } from 'csv-parse/sync';
import { listRequests } from '../../apps/operations/queries/list.js';
import { statusReader } from '../../apps/operations/queries/status.js';
import { REQUEST_STATES } from '../../processors/requests/index.js';
import { range } from '../../src/collections.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../support/books.js';
import { plansOf, recordCommands } from '../support/queries.js';
import { openSystem } from '../support/system.js';

const OLD = 3_000;
const LONG_AGO = Date.UTC(2020, 0, 1);

describe('the list of requests', () => {
  const [book, none] = [newIsbn(), newIsbn()];
  let system, events, service, parcel;

  const list = (query) => listRequests(system.deployment, query);
  const idsOf = async (query) => (await list(query)).requests.map(({ requestId }) => requestId);

  async function plansOnHistory(work) {
    const plans = await plansOf(system.db, events, work);
    return plans.filter(({ query }) => ['requests', 'packages'].includes(Object.values(query)[0]));
  }

  before(async () => {
    const settings = {
      OUTBOUND_SEARCH_KEY: 'customerId',
      OUTBOUND_BUSINESS_TYPES: '{"purchase":{"packingWindow":"50ms"},"transfer":{}}',
    };
    ({ events, started: system } = await recordCommands(() => openSystem(settings)));
    service = await system.run();
    service.simulator.setBehaviour({ shipAfterMs: 0 });
    await system.stock(copiesOf(book, 10));
    const customer = (customerId, more = {}) => ({ metadata: { customerId, ...more } });
    const one = { [book]: 1 };
    for (const command of [
      reserve('shipped', one, { source: 'shop', autoConfirm: true, address: ADDRESS, ...customer('顾客 7') }),
      reserve('rejected', { [none]: 1 }, { source: 'shop', warehouse: 'east', ...customer('8', { note: '顾客 7' }) }),
      reserve('paused', one, { source: 'app', ...customer('顾客 7') }),
      reserve('either', one, { businessType: 'transfer', warehouses: ['east', 'main'] }),
      reserve('=again', one, { source: 'app' }),
    ]) {
      await system.send(command);
      await system.atRest(command.requestId);
    }
    await system.send(
      { command: 'pause', requestId: 'paused', source: 'app', commandId: 'p' },
      { command: 'cancel', requestId: '=again', source: 'app', attempt: 1 },
      { command: 'reoutbound', requestId: '=again', source: 'app', attempt: 1 },
      { command: 'cancel', requestId: 'early', attempt: 1 },
    );
    await system.untilState('=again', 'reserved', 2);
    [parcel] = (await system.show('shipped')).packages;
  });
  after(() => system?.close());

  const FOUND = {
    '': ['=again', 'either', 'paused', 'rejected', 'shipped'],
    'state=shipped,rejected': ['rejected', 'shipped'],
    'state=unknown': ['early'],
    'paused=true': ['paused'],
    'paused=true&source=shop': [],
    'paused=false&source=app': ['=again'],
    'source=shop': ['rejected', 'shipped'],
    'source=nobody': [],
    'businessType=transfer': ['either'],
    'warehouse=east': ['either', 'rejected'],
    'warehouse=main&state=reserved': ['=again', 'either', 'paused'],
    'source=shop&warehouse=main&businessType=purchase&state=shipped&since=1h': ['shipped'],
    'until=1h': [],
    'metadata.customerId=顾客 7': ['paused', 'shipped'],
    'metadata.customerId=顾客 7&source=app&warehouse=main': ['paused'],
    'trackingNumber=TRACKING': ['shipped'],
    'trackingNumber=TRACKING&source=app': [],
    'orderId=ORDER': ['shipped'],
    'orderId=ORDER&trackingNumber=other': [],
  };
  const queryOf = (text) =>
    Object.fromEntries(
      new URLSearchParams(text.replace('TRACKING', parcel.trackingNumbers[0]).replace('ORDER', parcel.orderId)),
    );

  for (const [text, ids] of Object.entries(FOUND)) {
    it(`finds ${ids.join(', ') || 'nothing'} by "${text}"`, async () => {
      expect(await idsOf(queryOf(text))).to.eql(ids);
    });
  }

  for (const [text, detail] of Object.entries({
    'state=sent': 'must be one of unknown, matching',
    'paused=yes': 'paused must be one of true, false',
    'since=yesterday': 'since must be a time such as',
    'limit=1001': 'limit must be a whole number from 1 to 1000',
    'cursor=abc': 'cursor is not a cursor',
    'tracking_number=1': 'did you mean "trackingNumber"?',
    'source=a&source=b': 'source must be text',
    'metadata.note=1': 'OUTBOUND_SEARCH_KEY is "customerId"',
  })) {
    it(`refuses "${text}"`, async () => {
      const response = await fetch(`${service.url}/v1/requests?${text}`);
      expect(response.status).to.equal(400);
      expect((await response.json()).detail).to.include(detail);
    });
  }

  it('prints JSON lines, and CSV whose text stays text', async () => {
    const [json, csv] = await Promise.all([
      system.cli(['list', '--json', '--metadata', 'customerId=顾客 7', '--limit', '1']),
      system.cli(['list', '--format', 'csv', '--no-paused', '--all']),
    ]);
    expect(json.json().map(({ requestId }) => requestId)).to.eql(['paused']);
    expect(json.stderr).to.include('--cursor');
    const rows = parse(csv.stdout, { columns: true, bom: true });
    expect(rows.map(({ requestId }) => requestId)).to.eql(["'=again", 'either', 'rejected', 'shipped']);
    expect(rows[3]).to.include({ orderIds: parcel.orderId, trackingNumbers: parcel.trackingNumbers[0] });
  });

  it('agrees with the counts of status', async () => {
    const { requests } = await statusReader(system.deployment)();
    for (const state of REQUEST_STATES) expect(requests[state], state).to.equal((await idsOf({ state })).length);
  });

  describe('with many finished requests', () => {
    let midway;
    const oldId = (index) => `${['old', '旧', '📚', '～'][index % 4]}-${index}`;

    before(async () => {
      await service.stop();
      const requests = system.db.collection('requests');
      const shipped = await system.stored('shipped');
      const copy = (index) => ({
        ...shipped,
        _id: oldId(index),
        startedAt: LONG_AGO + Math.floor(index / 700),
        state: index % 7 ? 'shipped' : 'cancelled',
        terms: { ...shipped.terms, source: index % 3 ? 'shop' : null, metadata: [{ key: 'customerId', value: 'old' }] },
        timeline: [],
      });
      await requests.insertMany(range(OLD).map(copy).map(toStored));
      midway = (await list({ until: '2020-01-01T00:00:00.002Z', limit: '350' })).cursor;
    });

    it('pages through each once, though hundreds began in the same millisecond', async () => {
      const seen = [];
      let cursor;
      do {
        const page = await list({ until: '2021-01-01', limit: '333', cursor });
        seen.push(...page.requests);
        cursor = page.cursor;
      } while (cursor);
      expect(seen.map(({ requestId }) => requestId).sort()).to.eql(range(OLD).map(oldId).sort());
      const times = seen.map(({ startedAt }) => startedAt);
      expect(times).to.eql(times.toSorted().reverse());
    });

    for (const text of [...Object.keys(FOUND), 'metadata.customerId=old', 'paused=false', 'since=2020-01-01']) {
      it(`reads little more than the page for "${text}"`, async () => {
        for (const place of [{}, { cursor: midway }]) {
          const plans = await plansOnHistory(() => list({ ...queryOf(text), ...place, limit: '5' }));
          expect(plans).not.to.eql([]);
          for (const { query, stages, examined } of plans) {
            expect(stages, JSON.stringify(query)).not.to.include('COLLSCAN');
            expect(examined, JSON.stringify(query)).to.be.below(30);
          }
        }
      });
    }

    it('does not sort all that entered their state since long ago', async () => {
      const plans = await plansOnHistory(() => list({ enteredSince: '2019-01-01', limit: '5' }));
      expect(Math.max(...plans.flatMap(({ query, examined }) => (query.find ? examined : [])))).to.be.within(1, 30);
    });

    it('is not counted by status', async () => {
      const plans = await plansOnHistory(statusReader(system.deployment));
      expect(Math.max(...plans.map(({ examined }) => examined))).to.be.within(1, 30);
    });
  });
});
