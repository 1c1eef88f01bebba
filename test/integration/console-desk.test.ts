import { expect } from 'chai';
import { range } from '../../src/collections.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../support/books.js';
import { DESKTOP, launchChromium, ODD, openConsole, PHONE, TOKEN_SETTINGS, TOKENS } from '../support/browser.js';
import { openSystem, type System } from '../support/system.js';
import { until } from '../support/until.js';

const BOOK = '9780306406157';
const NEVER_SHIPS = { shipAfterMs: null };

describe('the support desk in Chromium', () => {
  const [plenty, another] = [newIsbn(), newIsbn()];
  let system: System;
  let service, browser, tab, shipped;

  before(async function () {
    browser = await launchChromium(this);
    system = await openSystem({ ...TOKEN_SETTINGS, OUTBOUND_SEARCH_KEY: 'customer' });
    service = await system.run();
    await system.stock([
      ...copiesOf(plenty, 30),
      ...copiesOf(another, 5),
      { sn: `sn ${ODD}`, isbn: BOOK, warehouse: '华东', grade: 'good', supplier: ODD },
      ...copiesOf(BOOK, 2, { grade: 'new' }),
    ]);
    await system.send(
      reserve('Order-1001', { [plenty]: 1 }, { autoConfirm: true, source: 'shop', metadata: { customer: ODD } }),
      reserve(`holds ${ODD}`, { [BOOK]: 1 }, { warehouse: '华东', source: ODD }),
    );
    [shipped] = await system.atRest('Order-1001', `holds ${ODD}`);
    await system.send(reserve('waits', { [BOOK]: 2 }, { warehouse: '华东', fill: 'backorder' }));
    await system.untilState('waits', 'backordered');
    service.simulator.setBehaviour(NEVER_SHIPS);
    tab = await openConsole(browser, service.url, TOKENS.write);
  });

  after(async () => {
    try {
      await tab?.close();
    } finally {
      await browser?.close();
      await system?.close();
    }
  });

  afterEach(() => service.simulator.setBehaviour(NEVER_SHIPS));

  const stored = (requestId) => system.stored(requestId);

  async function order(requestId, quantity, state = 'ordered') {
    await system.send(reserve(requestId, { [plenty]: quantity }, { autoConfirm: true }));
    return system.untilState(requestId, state);
  }

  for (const [name, device] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
    describe(`on a ${name}`, () => {
      let desk;
      before(async () => (desk = await openConsole(browser, service.url, TOKENS.write, device)));
      afterEach(() => desk.fits());
      after(() => desk.close());

      it('finds a request by its tracking number, and by its order id', async () => {
        const [{ orderId, trackingNumbers, packageId }] = shipped.packages;
        for (const text of [trackingNumbers[0], orderId]) {
          await desk.search(` ${text} `);
          await desk.sees('h2', text);
          expect(await desk.sees('#request h2')).to.include('Order-1001');
          expect(await desk.sees('#sentence')).to.equal(`It has shipped, under tracking number ${trackingNumbers[0]}.`);
        }
        await desk.fits();
        await desk.follow(packageId);
        expect(await desk.sees('#package'))
          .to.include('Order-1001')
          .and.include(trackingNumbers[0]);
      });

      it('shows a book by warehouse and grade, with who holds it and who waits', async () => {
        await desk.search('ISBN 0-306-40615-2');
        await desk.sees('#book h2', BOOK);
        const rows = await desk.page.locator('#book tbody tr').all();
        const cells = await Promise.all(
          rows.map(async (row) => (await row.locator('td').allTextContents()).slice(0, 5).join()),
        );
        expect(cells).to.have.members(['main,new,2,0,0', '华东,good,0,1,0', '华东,ungraded,0,0,2']);
        expect(await desk.texts('#waiters td')).to.eql(['waits', '2', '华东', 'any']);
        expect(await desk.texts('#holders a')).to.eql([`holds ${ODD}`, `sn ${ODD}`]);
        await desk.fits();
        await desk.follow(`sn ${ODD}`);
        expect(await desk.sees('#copy')).to.include(`GradegoodWarehouse华东Supplier${ODD}`);
      });

      it('filters the list, in a URL that can be shared', async () => {
        await desk.follow('Requests');
        await desk.page.getByLabel('Warehouse').fill('华东');
        await desk.page.getByLabel('Source').fill(ODD);
        await desk.page.getByLabel('reserved').check();
        await desk.page.getByLabel('Paused').selectOption('no');
        await desk.page.getByLabel('Business type').selectOption('purchase');
        await desk.page.getByLabel('Started from').fill('2020-01-01T00:00');
        await desk.press('Filter');
        await desk.page.waitForURL(/since=20/);
        await tab.visit(new URL(desk.page.url()).hash.slice(1));
        await tab.sees('#requests');
        expect(await tab.texts('#requests td:first-child')).to.eql([`holds ${ODD}`]);
        const form = await tab.page
          .locator('#filters form')
          .evaluate((it) => [...new FormData(it).values()].filter(Boolean));
        expect(form).to.eql(['reserved', 'false', ODD, 'purchase', '华东', '2020-01-01T00:00']);
        await desk.sees('#requests');
      });

      it('amends, pauses, resumes, confirms, cancels, sends again and erases a request', async () => {
        const id = `${name} ${ODD}`;
        const recipient = `${ODD} of the ${name}`;
        await system.send(reserve(id, { [plenty]: 2 }, { source: ODD, address: ADDRESS }));
        await system.untilState(id, 'reserved');
        await desk.search(id);
        await desk.sees('#sentence', /^Its copies are held, and it waits until .+ for a confirm\.$/);
        expect(await desk.sees('address')).to.include(ADDRESS.line1);

        await desk.press('Cancel request');
        await desk.press('Go back');
        const amended = await desk.act('Amend', { fields: { Recipient: recipient, Note: ODD, Quantity: '3' } });
        expect(amended.question).to.equal(`Amend ${id}`);
        expect(amended.outcome).to.match(/^Amended\. Its copies are held/);
        await desk.sees('address', recipient);
        await desk.sees('#lines', '3 of 3');
        expect((await stored(id)).address).to.include({ ...ADDRESS, recipient });

        expect((await desk.act('Pause', { fields: { Reason: ODD } })).outcome)
          .to.match(/^Paused\./)
          .and.include(ODD);
        await desk.sees('#request .heading', 'reservedpaused');
        expect((await desk.act('Resume')).outcome).to.match(/^Resumed\. Its copies are held/);
        expect((await desk.act('Confirm')).outcome).to.match(/^Confirmed\./);
        await system.untilState(id, 'ordered');
        const cancelled = await desk.act('Cancel request', { fields: { Reason: ODD } });
        expect(cancelled.outcome).to.equal(`Cancelled. It was cancelled, and holds no copies: ${ODD}.`);
        await desk.act('Re-outbound', { fields: { City: '上海' } });
        expect(await stored(id)).to.nested.include({ attempt: 2, state: 'reserved', 'address.city': '上海' });
        await desk.sees('#timeline', 'Attempt 2');
        const [first] = await desk.texts('.timeline');
        expect(first).to.match(
          /amendby Mei.*pauseby Mei.*ordered.*cancelling.*cancel-order.*release-copies.*cancelled/,
        );

        await desk.act('Cancel request');
        expect((await desk.act('Erase')).outcome).to.match(/^Erased\./);
        await desk.sees('#request dl', 'None is kept');
        expect(JSON.stringify(await stored(id))).not.to.include(`of the ${name}`);
        expect((await desk.act('Re-outbound')).outcome).to.match(/^Refused: .*address/);
      });
    });
  }

  it('finds a request by its buyer, its customer, and ids as people type them', async () => {
    const address = { ...ADDRESS, recipient: 'Ada Example-Buyer', phone: '+1 (555) 010-0199' };
    await system.send(reserve('for-ada', { [another]: 99 }, { address }));
    await system.atRest('for-ada');
    const [tracking] = shipped.packages[0].trackingNumbers;
    const meant = {
      'ada example': 'for-ada',
      '555.010.0199': 'for-ada',
      '＃ＯＲＤＥＲ １００１': 'Order-1001',
      [ODD]: 'Order-1001',
      [tracking.toLowerCase()]: 'Order-1001',
      [another]: 'for-ada',
    };
    await until('it is indexed', () => system.db.collection('searchKeys').findOne({ _id: 'for-ada' }));
    for (const [typed, id] of Object.entries(meant)) {
      await tab.search(typed);
      await tab.sees(`.card:has(h2 .id:text-is(${JSON.stringify(typed)})) td:first-child`, id);
    }
  });

  it("lists a customer's requests, and pages", async () => {
    await tab.search('Order-1001');
    await tab.follow(ODD);
    await tab.sees('#requests');
    expect(await tab.texts('#requests td:first-child')).to.eql(['Order-1001']);
    await tab.visit('requests?warehouse=华东&limit=1');
    await tab.sees('#requests', 'waits');
    await tab.follow('Older');
    await tab.sees('#requests', `holds ${ODD}`);
    await tab.visit('requests?state=lost');
    await tab.sees('#refusal', 'state');
  });

  it('offers near matches, and names a wrong check digit', async () => {
    const [tracking] = shipped.packages[0].trackingNumbers;
    const meant = {
      'order-100': 'Order-1001',
      '＃ＯＲＤＥＲ－１００': 'Order-1001',
      [tracking.toLowerCase().slice(0, -1)]: tracking,
      'SN <IMG': `sn ${ODD}`,
    };
    for (const [typed, id] of Object.entries(meant)) {
      await tab.search(typed);
      await tab.sees('#miss h2', typed);
      expect(await tab.texts('#miss a')).to.eql([id]);
    }
    await tab.search('0-306-40615-3');
    await tab.sees('#miss', 'wrong check digit');
    await tab.search('{"$ne":null}');
    await tab.sees('#miss h2', 'Not found {"$ne":null}');
  });

  it('puts the short line of a long backorder first, and opens the rest', async () => {
    const books = range(60).map(() => newIsbn());
    await system.stock(books.slice(0, -1).flatMap((book) => copiesOf(book, 1)));
    await system.send(reserve('long', Object.fromEntries(books.map((book) => [book, 1])), { fill: 'backorder' }));
    await system.untilState('long', 'backordered');
    await tab.search('long');
    await tab.sees('#sentence', `for new stock: 1 copy of ${books.at(-1)}.`);
    expect(await tab.sees('#lines tbody tr'))
      .to.include(books.at(-1))
      .and.include('1 missing: out of stock');
    await tab.press('Show 10 more');
    expect(await tab.texts('#lines td:first-child')).to.have.members(books);
  });

  it('adds a line, and shows an amend that fails as failed', async () => {
    await system.send(reserve('grows', { [plenty]: 1 }));
    await system.untilState('grows', 'reserved');
    await tab.search('grows');
    await tab.sees('#request h2', 'grows');
    await tab.press('Amend');
    await tab.press('Add a line');
    await tab.dialog.getByLabel('ISBN').last().fill(another);
    await tab.dialog.getByLabel('Quantity').last().fill('6');
    await tab.press('Amend', tab.dialog);
    await tab.sees('dialog .notice.bad', /^Refused: /);
    await tab.dialog.getByLabel('Quantity').last().fill('5');
    await tab.press('Amend', tab.dialog);
    await tab.sees('dialog .notice.good', 'Amended.');
    await tab.press('Close');
    await tab.sees('#lines', '5 of 5');
  });

  it("does not undo a colleague's amend", async () => {
    await tab.press('Amend');
    await tab.dialog.getByLabel('Phone').fill('555 0100');
    await system.send({
      command: 'amend',
      requestId: 'grows',
      commandId: 'first',
      address: { ...ADDRESS, city: 'Other' },
    });
    await tab.press('Amend', tab.dialog);
    await tab.sees('dialog .notice', 'Its address changed while this form was open');
    await tab.press('Close');
    expect((await stored('grows')).address).to.include({ city: 'Other', phone: null });
  });

  it('cancels a re-outbound that waits, too', async () => {
    await order('stopped', 1);
    await system.send({ command: 'reoutbound', requestId: 'stopped', attempt: 1 });
    await until('it waits', async () => (await stored('stopped')).intents.length > 0);
    await tab.search('stopped');
    await tab.sees('#request h2', 'stopped');
    await tab.act('Cancel request');
    expect(await stored('stopped')).to.deep.include({ state: 'cancelled', attempt: 1, intents: [] });
  });

  it('does not cancel an attempt that began while the question was open', async () => {
    await order('overtaken', 1);
    await tab.search('overtaken');
    await tab.sees('#request h2', 'overtaken');
    const meanwhile = async () => {
      await system.send(
        ...['cancel', 'reoutbound'].map((command) => ({ command, requestId: 'overtaken', attempt: 1 })),
      );
      await system.untilState('overtaken', 'ordered', 2);
    };
    expect((await tab.act('Cancel request', { meanwhile })).outcome).to.match(
      /^Refused: the request has changed meanwhile/,
    );
    expect(await stored('overtaken')).to.include({ state: 'ordered', attempt: 2 });
  });

  it('shows the confirm of a backorder as done', async () => {
    await system.send(reserve('early', { [newIsbn()]: 1 }, { fill: 'backorder' }));
    await system.untilState('early', 'backordered');
    await tab.search('early');
    await tab.sees('#request h2', 'early');
    expect((await tab.act('Confirm')).outcome).to.match(/^Confirmed\./);
  });

  it('shows a cancel that the platform refuses as refused', async () => {
    service.simulator.setBehaviour({ ...NEVER_SHIPS, cancelRefused: 1 });
    await order('kept', 1);
    await tab.search('kept');
    await tab.sees('#request h2', 'kept');
    expect((await tab.act('Cancel request')).outcome).to.match(/^Refused: /);
    await tab.sees('#timeline', 'cancel-failed');
  });

  it('names the order, and what has left of it, after the first of several shipments', async () => {
    service.simulator.setBehaviour({ shipInParts: 1, parts: 3, partGapMs: 600_000 });
    const [{ orderId }] = (await order('in-parts', 3)).packages;
    const tracking = await until(
      'one has left',
      async () => (await system.db.collection('packages').findOne({ orderId })).shipments[0]?.trackingNumber,
    );
    await tab.search('in-parts');
    await tab.sees('#sentence', `1 of 3 copies of order ${orderId} left, under tracking number ${tracking}.`);
    expect(await tab.sees('#parcels td:last-child')).to.match(new RegExp(`^1 of 3${plenty}-\\d+$`));
  });

  it('shows a read-only token no address, and asks it for another before a command', async () => {
    const reader = await openConsole(browser, service.url, TOKENS.read);
    await reader.search('waits');
    await reader.sees('#request dl', 'Shown with a read-write token');
    await reader.press('Cancel request');
    await reader.sees('dialog h2', 'can only read');
    await reader.press('Cancel');
    await reader.search('Ada Example-Buyer');
    await reader.sees('#miss', 'needs a read-write token');
    expect(await reader.answers())
      .to.include('backordered')
      .and.not.include(ADDRESS.line1);
    await reader.close();
  });

  it("shows a source's token that source's requests, and nothing else", async () => {
    await system.send(reserve('own', { [plenty]: 1 }, { source: 'shop' }));
    const shop = await openConsole(browser, service.url, TOKENS.shop);
    await shop.sees('#account', 'only shop');
    await shop.sees('#requests');
    expect(await shop.texts('#requests td:first-child')).to.eql(['own', 'Order-1001']);
    const [{ orderId, packageId }] = (await system.show('in-parts')).packages;
    const [{ trackingNumber }] = (await system.db.collection('packages').findOne({ orderId })).shipments;
    for (const text of ['waits', 'WAIT', BOOK, `sn ${ODD}`, orderId, packageId, trackingNumber, 'TRK']) {
      await shop.search(text);
      await shop.sees('#miss h2', `Not found ${text}`);
      await shop.sees('#miss', 'This token cannot see it');
    }
    await shop.search('own');
    expect((await shop.act('Cancel request')).outcome).to.match(/^Cancelled\./);
    await shop.page.goto(`${service.url}/#attention?list=stuck`);
    await shop.sees('#refusal', 'This token cannot see it');
    await shop.close();
  });

  it("refuses those tokens on the console's own routes", async () => {
    const statusOf = async (token, method, path) => {
      const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
      const body = method === 'POST' ? '{"id":"any"}' : null;
      return (await fetch(`${service.url}/console-api/${path}`, { method, headers, body })).status;
    };
    const actions = [
      'audit',
      'flags/resolve',
      'dead-letters/replay',
      'dead-letters/dismiss',
      'quarantine/restore',
      'quarantine/write-off',
    ];
    for (const path of actions)
      for (const token of [TOKENS.read, TOKENS.shop]) expect(await statusOf(token, 'POST', path), path).to.equal(403);
    for (const path of ['overview', 'attention', 'worklist?list=stuck'])
      expect(await statusOf(TOKENS.shop, 'GET', path), path).to.equal(403);
  });

  it('gives the cause while the platform answers 503', async () => {
    service.simulator.setBehaviour({ outage: true });
    await order('waits-for-platform', 1, 'packed');
    await tab.search('waits-for-platform');
    await tab.sees(
      '#sentence',
      /waits for the platform to take the order\. The last call to the platform failed: .*503/,
    );
  });
});
