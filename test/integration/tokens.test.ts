import { expect } from 'chai';
import { loadConfig } from '../../src/config/config.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { openSystem } from '../support/system.js';

const secretOf = (name) => `the-secret-token-of-${name}`;
const NAMED = {
  webshop: { token: `${secretOf('former')},${secretOf('webshop')}`, source: 'shop' },
  app: { token: secretOf('app'), source: 'app' },
  reports: { token: secretOf('reports'), source: 'shop', readOnly: true },
  客服: { token: secretOf('desk') },
};

describe('named tokens', () => {
  const book = newIsbn();
  const [{ sn }] = copiesOf(book, 1);
  let system, service;

  async function call(name, path, body?) {
    const response = await fetch(service.url + path, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${secretOf(name)}`, 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
    return { status: response.status, ...(await response.json()) };
  }
  const problemOf = ({ status, reason }) => `${status} ${reason}`;
  const named = (requestId) => reserve(requestId, {}, { lines: [{ isbn: book, sns: [sn] }] });

  before(async () => {
    system = await openSystem({ OUTBOUND_NAMED_TOKENS: JSON.stringify(NAMED), OUTBOUND_API_TOKEN: secretOf('plain') });
    service = await system.run();
    service.simulator.setBehaviour({ shipAfterMs: null });
    await system.stock(copiesOf(book, 5));
    await call('app', '/v1/requests?wait=30s', named('of-the-app'));
    await call('webshop', '/v1/requests?wait=30s', named('of-the-shop'));
    await call('plain', '/v1/requests?wait=30s', reserve('of-nobody', { [book]: 1 }));
  });
  after(() => system?.close());

  it('send only as their source, and in their own name', async () => {
    expect(await system.show('of-the-shop')).to.include({ source: 'shop' });
    const send = async (name, fields) =>
      problemOf(await call(name, '/v1/requests', reserve('x', { [book]: 1 }, fields)));
    expect(await send('webshop', { source: 'app' })).to.equal('403 other-source');
    expect(await send('webshop', { actor: 'app' })).to.equal('400 invalid-field');
    expect(await send('reports', {})).to.equal('403 read-only-token');
    const cancel = await call('webshop', '/v1/requests/of-the-app/cancel?wait=30s', { attempt: 1 });
    expect(problemOf(cancel)).to.equal('409 other-source');
  });

  it("see nothing of another source's requests, by any route", async () => {
    for (const name of ['webshop', 'former', 'reports']) {
      const { requests } = await call(name, '/v1/requests');
      expect(requests.map(({ requestId }) => requestId)).to.eql(['of-the-shop']);
    }
    const problems = {
      '/v1/requests/of-the-app': '404 unknown-request',
      '/v1/requests/of-nobody': '404 unknown-request',
      '/v1/requests?source=app': '403 other-source',
      [`/v1/copies/${sn}`]: '403 source-token',
      '/v1/packages/any': '403 source-token',
      '/metrics': '403 source-token',
    };
    for (const [path, problem] of Object.entries(problems))
      expect(problemOf(await call('webshop', path)), path).to.equal(problem);
    expect(problemOf(await call('webshop', '/v1/stock-operations', { sn, isbn: book }))).to.equal('403 source-token');

    const textOf = async (name, path) => JSON.stringify(await call(name, path));
    expect(await textOf('desk', '/v1/requests/of-the-shop')).to.include('of-the-app');
    expect(await textOf('webshop', '/v1/requests/of-the-shop'))
      .to.include(sn)
      .and.not.include('of-the-app');
    expect(JSON.stringify(await call('webshop', '/v1/requests?wait=30s', named('of-the-shop'))))
      .to.include(sn)
      .and.not.include('of-the-app');
    expect(await textOf('desk', '/v1/events?from=start')).to.include('"holder":"of-the-app"');
    const { events } = await call('reports', '/v1/events?from=start');
    expect(events.map(({ source, requestId, state }) => `${source} ${requestId} ${state}`).sort()).to.eql([
      'shop of-the-app unknown',
      'shop of-the-shop matching',
      'shop of-the-shop rejected',
    ]);
    expect(JSON.stringify(events)).not.to.include('"holder":"of-the-app"');
    expect(await textOf('desk', '/v1/requests/of-the-app')).not.to.include('webshop');
    expect(await textOf('app', '/v1/requests/of-the-app')).not.to.include('shop');
  });

  it('see why their own reserve was refused', async () => {
    await call('webshop', '/v1/requests?wait=30s', reserve('mistyped', { [book]: 1 }, { businessType: 'purchace' }));
    expect((await call('webshop', '/v1/requests/mistyped')).timeline[0].reason).to.equal('unknown-business-type');
    expect(problemOf(await call('app', '/v1/requests/mistyped'))).to.equal('404 unknown-request');
  });

  it('are recorded in the timeline', async () => {
    const send = (name, command, fields) => call(name, `/v1/requests/of-nobody/${command}?wait=30s`, fields);
    await send('desk', 'pause', { commandId: 'p' });
    await send('plain', 'resume', { commandId: 'r' });
    await call('desk', '/v1/requests/of-nobody/confirm', { attempt: 1 });
    await system.untilState('of-nobody', 'ordered');
    const { timeline } = await send('desk', 'cancel', { attempt: 1 });
    expect(timeline.flatMap(({ type, actor }) => (actor ? `${type} ${actor}` : []))).to.eql([
      'matching api-token',
      'reserved 客服',
      'reserved api-token',
      'pending-merge 客服',
      'cancelling 客服',
    ]);
  });

  it('may not share a secret with another token, which would give it more rights', () => {
    const settings = { OUTBOUND_NAMED_TOKENS: JSON.stringify(NAMED), OUTBOUND_API_TOKEN: secretOf('app') };
    expect(() => loadConfig(settings)).to.throw('app has the same token as api-token');
  });
});
