import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect } from 'chai';
import { chromium } from 'playwright-core';
import { traceCopy } from '../../apps/operations/queries/trace.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../support/books.js';
import { openSystem, type System } from '../support/system.js';
import { until } from '../support/until.js';

const WRITE_TOKEN = 'write-token-of-this-test';
const READ_TOKEN = 'read-token-of-this-test';
const MARKUP = '<img src=x onerror="document.title=1">&amp;#?';
const BOOK = '9780306406157';

function findChromium() {
  const folders = process.env.PATH.split(delimiter);
  const paths = ['chromium', 'chromium-browser', 'google-chrome'].flatMap((name) =>
    folders.map((at) => join(at, name)),
  );
  return paths.find((path) => existsSync(path));
}

describe('the console in Chromium', () => {
  const [requestId, sn] = [`request ${MARKUP}`, `sn ${MARKUP}`];
  const other = newIsbn();
  let system: System;
  let service, browser, page;
  const seen = { origins: new Set(), errors: [], answers: [] };

  before(async function () {
    const executablePath = findChromium();
    if (!executablePath && process.env.CI) throw new Error('Install Chromium: apt-get install chromium');
    if (!executablePath) this.skip();
    system = await openSystem({ OUTBOUND_API_TOKEN: WRITE_TOKEN, OUTBOUND_API_READ_TOKEN: READ_TOKEN });
    [service, browser] = await Promise.all([system.run({ substitute: 0 }), chromium.launch({ executablePath })]);
    service.simulator.setBehaviour({
      byRecipient: {
        [requestId]: { shipAfterMs: null },
        swapped: { substitute: 1 },
        'short-1': { shipShort: 1 },
        'short-2': { shipShort: 1, callbackUnknownOrder: 1 },
      },
    });
    const oldest = { sn, isbn: BOOK, supplier: MARKUP, receivedAt: '2020-01-01' };
    await system.stock([oldest, ...copiesOf(BOOK, 3), ...copiesOf(other, 4)]);
    const shorts = ['short-1', 'short-2'].map((id) => reserve(id, { [other]: 2 }, { autoConfirm: true }));
    await system.send(reserve(requestId, { [BOOK]: 1 }, { autoConfirm: true, source: MARKUP }), ...shorts);
    await system.untilState(requestId, 'ordered');
    const about = { requestId, attempt: 1, source: MARKUP };
    await system.send(
      { command: 'cancel', ...about, reason: MARKUP },
      { command: 'reoutbound', ...about, address: ADDRESS },
    );
    await system.untilState(requestId, 'shipped', 2);
    await system.atRest('short-1', 'short-2');
    await system.gateway.sendBytes('commands', [
      { key: 'another-key', value: Buffer.from(JSON.stringify(reserve('misplaced', { [newIsbn()]: 1 }))) },
      { key: null, value: Buffer.from(`${MARKUP} ${ADDRESS.line1}`) },
    ]);

    page = await browser.newPage();
    page.on('request', (request) => seen.origins.add(new URL(request.url()).origin));
    page.on('response', (response) => seen.answers.push(response.text().catch(() => '')));
    page.on('pageerror', (error) => seen.errors.push(error.message));
    page.on(
      'console',
      (message) => /Content.Security|Trusted/i.test(message.text()) && seen.errors.push(message.text()),
    );
    page.on('dialog', (dialog) => dialog.accept());
  });

  after(async () => {
    await browser?.close();
    await system?.close();
  });

  const sees = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  const rowOf = (hasText) => page.locator('#attention .row', { hasText });
  const press = (name, within = page) => within.getByRole('button', { name }).click();

  async function giveToken(reason, token) {
    await sees('#login[open]', reason);
    await page.getByLabel('Token').fill(token);
    await press('Continue');
  }

  async function lookUp(text, heading) {
    await page.getByRole('searchbox').fill(text);
    await page.keyboard.press('Enter');
    await sees('.result h2', heading);
    return page.locator('#results').textContent();
  }

  it('asks for a token until it gets a right one', async () => {
    await page.goto(service.url);
    await giveToken('Give a token', 'not-the-right-token');
    await giveToken('not accepted', READ_TOKEN);
    await sees('#connection', /^live$/);
  });

  it('shows the processors, the requests by state, and flow as it happens', async () => {
    await sees('.processor.matching', '1 worker');
    await sees('#states div', /^2partially-shipped$/);
    await sees('#latest', requestId);
    await until('the line of matching rises', async () => {
      await system.stock(copiesOf(newIsbn(), 20));
      const points = (await page.locator('#flow .line.matching').getAttribute('d')).split(/[ML]/).slice(1);
      return points.some((point) => Number(point.split(' ')[1]) < 900);
    });
  });

  it("tells a request's attempts and compensations, with its markup as text", async () => {
    expect(await lookUp(requestId, requestId)).to.include(`Source${MARKUP}`);
    expect(await page.locator('.result h3').allTextContents()).to.eql(['Attempt 1', 'Attempt 2']);
    const [first, second] = await page.locator('.timeline').allTextContents();
    expect(first)
      .to.match(/ordered.*cancelling.*cancel-order.*release-copies.*cancelled/)
      .and.include(MARKUP);
    expect(second).to.match(/^matching.*shipped/);
    expect(await page.locator('main img').count()).to.equal(0);
  });

  it('follows links to the copy and to its package', async () => {
    await page.locator('.result').getByRole('link', { name: sn }).click();
    await sees('.result h2', `Copy${sn}`);
    const life = await page.locator('.timeline b').allTextContents();
    expect(life).to.eql(['received', 'reserved', 'released', 'reserved', 'shipped']);

    const [{ packageId, trackingNumbers }] = (await system.show(requestId)).packages;
    await page.locator('.result').getByRole('link', { name: packageId }).click();
    await sees('.result h2', `Package${packageId}`);
    expect(await page.locator('#results').textContent())
      .to.include(trackingNumbers[0])
      .and.include(requestId);
  });

  it('shows an exchange in the request and in both copies', async () => {
    const [named, taken] = copiesOf(newIsbn(), 2);
    await system.stock([named, taken]);
    await system.send(reserve('swapped', { [named.isbn]: 1 }, { autoConfirm: true }));
    await system.untilState('swapped', 'shipped');
    expect(await lookUp('swapped', 'swapped')).to.include(`${taken.sn} in place of ${named.sn}`);
    expect(await lookUp(named.sn, named.sn)).to.include(`exchanged with ${taken.sn}`);
    expect(await lookUp(taken.sn, taken.sn)).to.include(`exchanged with ${named.sn}`);
  });

  it('finds a book by any spelling, and says when it finds nothing', async () => {
    await lookUp(' ISBN 0-306-40615-2 ', `Book${BOOK}`);
    expect((await page.locator('.result td').allTextContents()).slice(0, 3)).to.eql(['main, good', '3', '0']);
    await lookUp('<b>{"$ne":null}</b>', 'Not found<b>{"$ne":null}</b>');
  });

  it('restores and writes off quarantined copies, with the read-write token only', async () => {
    const [[found], [lost]] = (await system.atRest('short-1', 'short-2')).map(({ missingSns }) => missingSns);
    await press('Restore', rowOf(found));
    await giveToken('can only read', WRITE_TOKEN);
    await rowOf(found).waitFor({ state: 'detached' });
    await press('Write off', rowOf(lost));
    await rowOf(lost).waitFor({ state: 'detached' });

    const fromAStalePage = await fetch(`${service.url}/console-api/quarantine/write-off`, {
      method: 'POST',
      headers: { authorization: `Bearer ${WRITE_TOKEN}`, 'content-type': 'application/json' },
      body: JSON.stringify({ id: found }),
    });
    expect(fromAStalePage.status).to.equal(409);
    expect((await traceCopy(system.db, found)).status).to.equal('available');
    expect((await traceCopy(system.db, lost)).status).to.equal('written-off');
  });

  it('replays and dismisses dead letters, and resolves flags', async () => {
    await press('Replay', rowOf('wrong-key'));
    await system.untilState('misplaced', 'rejected');
    await rowOf('wrong-key').waitFor({ state: 'detached' });
    await press('Dismiss');
    await press('Resolve', rowOf('unknown-order'));
    await sees('#attention', 'Nothing needs attention');
  });

  it('runs the audit, and shows its findings and stuck work', async () => {
    await press('Run audit');
    await sees('#audit', 'Audit clean');
    await system.db.collection('requests').updateOne({ _id: 'misplaced' }, { $set: { state: 'matching', since: 1 } });
    await rowOf('matching has not answered').waitFor();
    await press('Run audit');
    await sees('#attention h3', 'Audit findings');
    await rowOf(/stuck-request.*misplaced/).waitFor();
  });

  it('says so when the service has gone', async () => {
    await service.stop();
    await sees('#connection', 'not live');
  });

  it('had no script error, asked no other host and was sent no street address', async () => {
    expect(seen.errors).to.eql([]);
    expect([...seen.origins]).to.eql([service.url]);
    const answers = (await Promise.all(seen.answers)).join();
    expect(answers).to.include('short-1').and.not.include(ADDRESS.line1);
    expect(await page.title()).to.equal('Book outbound');
  });
});
