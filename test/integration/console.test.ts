import { expect } from 'chai';
import { listDeadLetters, replayDeadLetter } from '../../apps/operations/queries/dead-letters.js';
import { traceCopy } from '../../apps/operations/queries/trace.js';
import { range } from '../../src/collections.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../support/books.js';
import { launchChromium, ODD, openConsole, PHONE, TOKEN_SETTINGS, TOKENS } from '../support/browser.js';
import { openSystem, type System } from '../support/system.js';
import { until } from '../support/until.js';

describe("the console's overview in Chromium", () => {
  const book = newIsbn();
  const shorts = ['short-1', 'short-2', `short ${ODD}`];
  let system: System;
  let service, browser, tab, missing;

  before(async function () {
    browser = await launchChromium(this);
    system = await openSystem(TOKEN_SETTINGS);
    service = await system.run();
    service.simulator.setBehaviour({ shipShort: 1, byRecipient: { 'short-2': { callbackUnknownOrder: 1 } } });
    await system.stock(copiesOf(book, 6).map((copy, index) => ({ ...copy, sn: `${index} ${ODD}` })));
    await system.send(...shorts.map((id) => reserve(id, { [book]: 2 }, { autoConfirm: true })));
    missing = (await system.atRest(...shorts)).flatMap(({ missingSns }) => missingSns);
    tab = await openConsole(browser, service.url, TOKENS.write);
  });

  after(async () => {
    await browser?.close();
    await system?.close();
  });

  const statuses = () => Promise.all(missing.map(async (sn) => (await traceCopy(system.db, sn)).status));

  async function misplace(...requestIds) {
    const before = (await listDeadLetters(system.db)).length;
    const valueOf = (id) => Buffer.from(JSON.stringify(reserve(id, { [newIsbn()]: 1 })));
    await system.gateway.sendBytes(
      'commands',
      requestIds.map((id) => ({ key: 'another-key', value: valueOf(id) })),
    );
    await until(
      'they are dead letters',
      async () => (await listDeadLetters(system.db)).length === before + requestIds.length,
    );
  }

  it('shows the processors, the requests by state, and flow as it happens', async () => {
    await tab.sees('#connection', /^live$/);
    await tab.sees('.processor.matching', '1 worker');
    await tab.sees('#states a', /^3partially-shipped$/);
    await tab.sees('#latest', shorts[2]);
    await until('the line of matching rises', async () => {
      await system.stock(copiesOf(newIsbn(), 20));
      const points = (await tab.page.locator('#flow .line.matching').getAttribute('d')).split(/[ML]/).slice(1);
      return points.some((point) => Number(point.split(' ')[1]) < 900);
    });
  });

  it('keeps a read-only token through a mistyped one, refuses its actions, and signs out', async () => {
    const reader = await openConsole(browser, service.url, null);
    await reader.signIn('not-the-right-token');
    await reader.sees('#sign-in', 'not accepted');
    await reader.signIn(TOKENS.read);
    await reader.sees('#account', 'read-only');
    for (const leave of [() => reader.page.keyboard.press('Escape'), () => reader.press('Cancel')]) {
      await reader.press('Restore', reader.row(missing[0]));
      await reader.signIn('not-the-right-token');
      await reader.sees('dialog', 'not accepted');
      await leave();
      await reader.dialog.waitFor({ state: 'detached' });
    }
    await reader.visit('');
    await reader.sees('#connection', /^live$/);
    expect(await reader.page.locator('dialog, #sign-in').count()).to.equal(0);
    expect(await statuses()).to.eql(['quarantined', 'quarantined', 'quarantined']);

    await reader.press('Change token');
    await reader.signIn(TOKENS.write);
    await reader.page.getByText('read-only').waitFor({ state: 'detached' });
    await reader.press('Sign out');
    await reader.sees('#sign-in');
    expect(await reader.sees('main')).not.to.include('short-1');
    expect(await reader.page.evaluate('sessionStorage.length')).to.equal(0);
    await reader.close();
  });

  it('acts once, on the row aimed at, though a dead letter arrives and each click is double', async () => {
    const { page } = tab;
    const button = tab.row(missing[1]).getByRole('button', { name: 'Restore' });
    await button.hover();
    const box = await button.boundingBox();
    await misplace('arrives');
    await tab.hurry();
    await tab.sees('#attention .fresh', 'new');
    expect(await button.boundingBox()).to.eql(box);

    const posts = [];
    page.on('request', (request) => request.method() === 'POST' && posts.push(request.postDataJSON()));
    await page.mouse.dblclick(box.x + box.width / 2, box.y + box.height / 2);
    expect(await tab.sees('dialog h2')).to.equal(`Restore ${missing[1]}`);
    await tab.dialog.getByRole('button', { name: 'Restore' }).dblclick();
    expect(await tab.sees('dialog .notice')).to.equal(`${missing[1]} is back in stock.`);
    await tab.press('Close');
    await tab.row(missing[1]).waitFor({ state: 'detached' });
    expect((await traceCopy(system.db, missing[1])).life.at(-1).reason).to.equal('from the console, by Mei');
    expect(posts).to.eql([{ id: missing[1] }]);
    expect(await statuses()).to.eql(['quarantined', 'available', 'quarantined']);
  });

  it("keeps the keyboard's place while rows come and go", async () => {
    const { page } = tab;
    await page.mouse.move(0, 0);
    await tab.row(missing[0]).getByRole('button', { name: 'Restore' }).focus();
    await page.keyboard.press('Tab');
    await misplace('arrives-too');
    await tab.hurry();
    await tab.sees('#attention .fresh', 'new');
    await page.keyboard.press('Enter');
    expect(await tab.sees('dialog h2')).to.equal(`Write off ${missing[0]}`);
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await tab.sees('dialog .notice', 'is written off');
    await page.keyboard.press('Enter');
    await tab.row(missing[0]).waitFor({ state: 'detached' });
    await tab.sees('#attention .row:focus', missing[2]);
    expect(await statuses()).to.eql(['written-off', 'available', 'quarantined']);
  });

  it('names the request and the letter of each command with a wrong key', async () => {
    const ids = range(6).map((index) => `misplaced-${index} ${ODD}`);
    await misplace(...ids);
    await tab.visit('');
    const letters = (await listDeadLetters(system.db)).sort((one, other) => one.offset - other.offset).slice(-6);
    for (const [index, id] of ids.entries()) expect(await tab.row(id).textContent()).to.include(letters[index].id);

    const { question, outcome } = await tab.act('Replay', { within: tab.row(ids[3]) });
    for (const words of [question, outcome]) expect(words).to.include(ids[3]).and.include(letters[3].id);
    await system.untilState(ids[3], 'rejected');
    expect((await tab.act('Dismiss', { within: tab.row(ids[4]) })).outcome)
      .to.include(ids[4])
      .and.include('dismissed');
    expect(await tab.answers())
      .to.include('misplaced-0')
      .and.not.include(ADDRESS.line1);
  });

  it('says so when another tab has dealt with a row first', async () => {
    await tab.press('Dismiss', tab.row('arrives-too'));
    const [, id] = /letter (\S+),/.exec(await tab.sees('dialog h2'));
    await replayDeadLetter(system.deployment, id);
    await tab.press('Dismiss', tab.dialog);
    expect(await tab.sees('dialog .notice')).to.match(/^Already replayed\./);
    await tab.press('Close');

    await tab.press('Write off', tab.row(missing[2]));
    await system.stock([{ operation: 'restore', sn: missing[2], isbn: book }]);
    await tab.press('Write off', tab.dialog);
    await tab.sees('dialog .notice', 'is available, not quarantined');
    await tab.press('Close');
  });

  it('resolves a flag and runs the audit on a phone', async () => {
    const phone = await openConsole(browser, service.url, TOKENS.write, PHONE);
    const { outcome } = await phone.act('Resolve', { within: phone.row('unknown-order') });
    expect(outcome).to.match(/^The unknown-order flag of .+ is resolved\.$/);
    await phone.row('unknown-order').waitFor({ state: 'detached' });
    expect((await phone.act('Run audit')).outcome).to.equal('The audit is clean.');
    await phone.sees('#audit', 'Audit clean');
    await phone.close();
  });

  it('on a phone, comes Back to the same place in a list that goes on', async () => {
    const phone = await openConsole(browser, service.url, TOKENS.read, PHONE);
    await phone.sees('#attention');
    const link = phone.page.locator('#latest').getByRole('link', { name: 'short-1' });
    await link.scrollIntoViewIfNeeded();
    const place = await phone.page.evaluate('scrollY');
    expect(place).to.be.above(640);
    await link.tap();
    await phone.sees('#request h2', 'short-1');
    expect(await phone.page.evaluate('scrollY')).to.equal(0);
    await phone.page.goBack();
    await phone.sees('#latest');
    expect(await phone.page.evaluate('scrollY')).to.equal(place);
    await phone.page.locator('#latest time').first().tap();
    await system.send(reserve('newest', { [newIsbn()]: 1 }));
    await phone.press('1 new', phone.page.locator('#latest'));
    await phone.sees('#latest', 'newest');
    await phone.close();
  });

  it('opens every count, and lets no kind of finding hide another', async () => {
    const ids = range(55).map((index) => `stuck-${index}`);
    await system.send(...ids.map((id) => reserve(id, { [newIsbn()]: 1 })));
    await system.atRest(...ids);
    await system.db.collection('requests').updateMany({ _id: { $in: ids } }, { $set: { state: 'matching', since: 1 } });
    await system.db.collection('copies').deleteOne({ _id: missing[1] });
    await tab.visit('');
    await tab.act('Run audit');
    await tab.sees('#attention h3', 'Audit: stuck-request55');
    const headings = await tab.texts('#attention h3');
    expect(headings[0]).to.match(/^Audit: (?!stuck)/);
    expect(headings.at(-1)).to.equal('Audit: stuck-request55');

    for (const list of ['Stuck requests', 'Audit: stuck-request']) {
      await tab.follow('Show all 55', tab.page.locator('.group', { hasText: list }));
      await tab.sees('#attention h2', list);
      const first = await tab.texts('#attention a.id');
      await tab.follow('Next page');
      await tab.sees('#attention', 'Previous page');
      expect([...first, ...(await tab.texts('#attention a.id'))]).to.have.members(ids);
      await tab.follow('Book outbound');
    }
    await tab.follow('3 partially-shipped');
    await tab.sees('#requests');
    expect(await tab.texts('#requests td:first-child')).to.have.members(shorts);
  });

  it('says so when the service has gone', async () => {
    await service.stop();
    await tab.sees('#connection', 'not live');
    await tab.close();
  });
});
