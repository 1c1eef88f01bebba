// Uses each flag, HTTP call and client call that the first release had. It runs on both versions, and returns what they said.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { writeXlsx } from 'hucre';
import { newIsbn } from '../support/books.js';
import { until } from '../support/until.js';
import { jsonLines } from './release.js';
import type { Site, Version } from './site.js';
import { addressOf } from './upstream.js';

const reserveOf = (requestId: string, isbn: string) => ({
  requestId,
  source: 'shop',
  businessType: 'purchase',
  address: addressOf(requestId),
  lines: [{ isbn, quantity: 1 }],
  metadata: { cart: '42' },
});

const PATIENTLY = ['--timeout', '60s'];

export async function tourCommandLine(site: Site, version: Version, name: string) {
  const folder = mkdtempSync(join(tmpdir(), 'outbound-upgrade-'));
  const save = (file: string, content) => (writeFileSync(join(folder, file), content), join(folder, file));
  const said = {};
  const run = async (command: string, args: string[] = [], options = {}) => {
    const lines = await version.json([...command.split(' '), ...args], options);
    expect(lines, `what ${command} printed`).to.not.be.empty;
    return (said[command] = lines)[0];
  };
  try {
    await Promise.all([changeThings(run, save, name), lookAround(run, save, name, site, version)]);
    // Version 0.1.0 refused `log --json`.
    return { ...said, log: jsonLines((await version.exits(0, ['log', '--since', '1h'])).stdout) };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

async function changeThings(run, save, name: string) {
  const [isbn, id, sn] = [newIsbn(), `${name}-cli`, `${name}-é`];
  const csv = save('stock.csv', Buffer.from(`sn,isbn,receivedAt\n${sn},${isbn},01/02/2024\nbad,1,\n`, 'latin1'));
  const reading = ['--skip-invalid', '--date-order', 'dmy', '--encoding', 'latin1'];
  expect(await run('stock import', [csv, ...reading, ...PATIENTLY])).to.include({ applied: 1, invalid: 1 });

  const input = `${JSON.stringify(reserveOf(id, isbn))}\n{}\n`;
  const submitting = ['-', '--wait', '--skip-invalid', '--encoding', 'utf-8', ...PATIENTLY];
  expect(await run('submit', submitting, { input })).to.include({ state: 'reserved' });
  const change = (command: string, attempt: string, ...more: string[]) =>
    run(command, [
      id,
      '--attempt',
      attempt,
      '--source',
      'shop',
      '--command-id',
      command,
      '--wait',
      ...PATIENTLY,
      ...more,
    ]);
  expect(await change('cancel', '1', '--reason', 'Mistake')).to.include({ state: 'cancelled', detail: 'Mistake' });
  const address = JSON.stringify(addressOf(`${id} elsewhere`));
  expect(await change('reoutbound', '1', '--address', address)).to.include({ state: 'reserved', attempt: 2 });
  expect(await change('confirm', '2')).to.include({ state: 'shipped' });

  const place = ['--condition', 'good', '--warehouse', 'north'];
  for (const [operation, ...more] of [
    ['restock', '--request', id, ...place],
    ['mark-defective'],
    ['write-off'],
    ['restore', ...place],
  ]) {
    const args = [sn, '--reason', 'Counted', '--operation-id', operation, ...PATIENTLY, ...more];
    expect(await run(`stock ${operation}`, args)).to.include({ outcome: 'applied', operationId: operation });
  }
  const trace = await run('trace', [sn]);
  expect(trace).to.include({ status: 'available', warehouse: 'north', receivedAt: '2024-02-01T00:00:00.000Z' });
}

async function lookAround(run, save, name: string, site: Site, version: Version) {
  const isbn = newIsbn();
  const sheets = ['One', 'Two'].map((sheet) => ({
    name: sheet,
    rows: [
      ['sn', 'isbn'],
      [sheet, isbn],
    ],
  }));
  const workbook = save('stock.xlsx', await writeXlsx({ sheets }));
  expect(JSON.stringify(await run('stock import --dry-run', [workbook, '--sheet', 'Two']))).to.include('"Two"');

  const values = [`${name} one`, `${name} two`].map((text) => ({ key: isbn, value: Buffer.from(text) }));
  await site.gateway.sendBytes('stock', values);
  await site.platform.callBack({ callbackId: name, packageId: name, orderId: name, type: 'shipped', sns: [name] });
  const [replayed, dismissed] = await until('there are two dead letters', async () => {
    const { deadLetters } = await site.get('/console-api/attention');
    const own = deadLetters.items.filter(({ topic }) => topic.endsWith('stock.received'));
    return own.length === 2 && own;
  });
  const flag = await until('there is a flag', async () =>
    (await site.get('/console-api/attention')).flags.items.find(({ packageId }) => packageId === name),
  );

  const listing = ['--all', '--limit', '50'];
  await run('dead-letters show', [replayed.id]);
  const corrected = save('corrected.json', JSON.stringify({ sn: `${name}-replayed`, isbn }));
  await run('dead-letters replay', [replayed.id, '--value', corrected]);
  await run('dead-letters dismiss', [dismissed.id]);
  await run('dead-letters list', listing);
  await run('flags resolve', [flag.id]);
  await run('flags list', listing);

  const log = version.start(['log', '--follow', '--format', 'csv']);
  await until('the log has the replayed copy', () => log.output.stdout.includes(`${name}-replayed`));
  await log.stop();

  expect(await run('audit', ['--stuck-after', '1h'])).to.include({ clean: true });
  const settings = save('settings', `OUTBOUND_NAMESPACE=${site.namespace}\n`);
  const status = await run('status', ['--config', settings], { settings: { OUTBOUND_NAMESPACE: undefined } });
  expect(status.namespace).to.equal(site.namespace);
}

export async function tourHttp(site: Site, name: string) {
  const [isbn, id, sn] = [newIsbn(), `${name}-http`, `${name}-http-1`];
  const said = {};
  async function call(what: string, status: number, path: string, body?) {
    const answer = await site.http(body ? 'POST' : 'GET', path, body);
    expect(answer.status, `${what}: ${JSON.stringify(answer.body)}`).to.equal(status);
    return (said[what] = answer.body);
  }
  const change = (command: string, status: number, attempt: number, what = command) =>
    call(what, status, `/v1/requests/${id}/${command}?wait=60s`, { source: 'shop', attempt, commandId: what });

  await call('stock', 200, '/v1/stock-operations?wait=60s', { sn, isbn });
  await call('stock accepted', 202, '/v1/stock-operations', [{ sn, isbn }]);
  await call('reserve accepted', 202, '/v1/requests', reserveOf(id, isbn));
  expect(await call('reserve', 200, '/v1/requests?wait=60s', reserveOf(id, isbn))).to.include({ state: 'reserved' });
  expect(await change('cancel', 200, 1)).to.include({ state: 'cancelled' });
  expect(await change('reoutbound', 200, 1)).to.include({ state: 'reserved', attempt: 2 });
  const { state, packages } = await change('confirm', 200, 2);
  expect(state).to.equal('shipped');
  expect(await change('cancel', 409, 2, 'refusal')).to.include({ reason: 'already-shipped' });
  expect(await call('bad input', 400, '/v1/requests', reserveOf(id, '1'))).to.include({ reason: 'invalid-isbn' });
  expect(await call('no request', 404, '/v1/requests/none')).to.include({ reason: 'unknown-request' });
  await call('request', 200, `/v1/requests/${id}`);
  await call('copy', 200, `/v1/copies/${sn}`);
  await call('package', 200, `/v1/packages/${packages[0].packageId}`);
  for (const probe of ['healthz', 'readyz']) await call(probe, 200, `/${probe}`);

  const keysOf = (names: string[]) => Object.fromEntries(names.map((it) => [it, true]));
  const paths = keysOf(Object.keys((await site.get('/v1/openapi.json')).paths));
  const metrics = keysOf((await site.get('/metrics')).match(/(?<=^# TYPE )outbound_.*/gm));
  return { ...said, paths, metrics };
}

/** Always with the release's client. */
export async function tourClient(site: Site, name: string) {
  const [isbn, requestId, sn] = [newIsbn(), `${name}-client`, `${name}-client-1`];
  const client = await site.connect();
  const subscription = await client.subscribe();

  const refusal = await (await client.reserve(reserveOf(requestId, isbn))).outcome().catch((error) => error);
  expect(refusal).to.include({ name: 'OutboundError', reason: 'out-of-stock' });
  const received = await client.receive({ sn, isbn });
  const reserved = await (await client.reoutbound({ requestId, attempt: 1 })).outcome();
  expect(reserved.lines[0].sns).to.deep.equal([sn]);
  const cancelled = await (await client.cancel({ requestId, attempt: 2, reason: 'Mistake' })).outcome();
  await (await client.reoutbound({ requestId, attempt: 2, address: addressOf(`${requestId} elsewhere`) })).outcome();
  const shipped = await (await client.confirm({ requestId, attempt: 3 })).outcome('shipped');
  const status = await client.lookUp(requestId);
  expect(status).to.include({ state: 'shipped', attempt: 3 });

  const heard = [];
  for await (const event of subscription) {
    if (event.requestId !== requestId) continue;
    // The docs say to ignore types that one does not know.
    if (event.type === event.state) heard.push(event.type);
    if (event.type === 'shipped') break;
  }
  expect(heard.join(' ')).to.equal(
    'matching rejected matching reserved cancelling cancelled matching reserved pending-merge packed ordered shipped',
  );
  await client.close();
  return { rejected: refusal.event, received, reserved, cancelled, shipped, status };
}
