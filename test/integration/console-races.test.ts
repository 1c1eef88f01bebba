// The console while things change under the user's hands.
import { expect } from 'chai';
import { dismissDeadLetter, listDeadLetters, replayDeadLetter } from '../../apps/operations/queries/dead-letters.js';
import { traceCopy } from '../../apps/operations/queries/trace.js';
import { range } from '../../src/collections.js';
import { ADDRESS, copiesOf, newIsbn, reserve } from '../support/books.js';
import { DESKTOP, launchChromium, openConsole, PHONE, TOKEN_SETTINGS, TOKENS } from '../support/browser.js';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';

const NEVER_SHIPS = { shipAfterMs: null };

for (const [name, device] of Object.entries({ 'a mouse': DESKTOP, 'a touch screen': PHONE })) {
  describe(`the console in Chromium with ${name}`, () => {
    const [book, other] = [newIsbn(), newIsbn()];
    let system, service, browser, tab;

    before(async function () {
      browser = await launchChromium(this);
      system = await openSystem({ ...TOKEN_SETTINGS, OUTBOUND_PLATFORM_POLL: '500ms' });
      service = await system.run();
      await system.stock([...copiesOf(book, 30), ...copiesOf(other, 5)]);
      tab = await openConsole(browser, service.url, TOKENS.write, device);
    });
    beforeEach(() => service.simulator.setBehaviour(NEVER_SHIPS));
    afterEach(() => tab.fits());
    after(async () => {
      try {
        await tab?.close();
      } finally {
        await browser?.close();
        await system?.close();
      }
    });

    async function open(requestId, quantities, fields, state) {
      await system.send(reserve(requestId, quantities, fields));
      const view = await system.untilState(requestId, state);
      await tab.visit(`q=${requestId}`);
      return view;
    }
    const order = (requestId, quantities = { [book]: 1 }) =>
      open(requestId, quantities, { autoConfirm: true }, 'ordered');

    async function shipShort(requestId) {
      const scarce = newIsbn();
      await system.stock(copiesOf(scarce, 2));
      service.simulator.setBehaviour({ shipShort: 1 });
      return (await open(requestId, { [scarce]: 2 }, { autoConfirm: true }, 'partially-shipped')).missingSns[0];
    }

    async function misplace(...ids) {
      const enough = (await listDeadLetters(system.db)).length + ids.length;
      const recordOf = (id) => ({ key: 'wrong', value: Buffer.from(JSON.stringify(reserve(id, { [newIsbn()]: 1 }))) });
      await system.gateway.sendBytes('commands', ids.map(recordOf));
      return until('they are dead letters', async () => (await listDeadLetters(system.db)).at(enough - 1));
    }

    /** Sends an amend that has to wait, and closes its question meanwhile. */
    async function amend(requestId, fields) {
      const { waitingCommands } = await system.show(requestId);
      await tab.press('Amend');
      for (const [label, value] of Object.entries(fields)) await tab.dialog.getByLabel(label).last().fill(value);
      await tab.press('Amend', tab.dialog);
      await until(
        'it waits',
        async () => (await system.show(requestId)).waitingCommands.length > waitingCommands.length,
      );
      await tab.press('Close', tab.dialog);
      await tab.hurry();
    }

    it('says that nothing needs attention, first on a phone', async () => {
      const boxOf = async (selector) => (await tab.sees(selector), tab.page.locator(selector).boundingBox());
      const [attention, pipeline] = [await boxOf('#attention'), await boxOf('#pipeline')];
      expect(attention.y).to.be.at.most(pipeline.y);
      await tab.sees('#attention', 'Nothing needs attention');
      expect(await tab.page.title()).to.equal('Overview · Book outbound');
    });

    it("shows matching's rate when all its messages are chained", async () => {
      await tab.visit('');
      let number = 0;
      await until('it shows a rate', async () => {
        await system.send(reserve(`flow-${number++}`, { [newIsbn()]: 1 }));
        return parseFloat(await tab.sees('.processor.matching .figure')) > 0;
      });
    });

    it('builds a second amend on the one that waits, and tells the outcome of one that was closed', async () => {
      await order('moves', { [book]: 1, [other]: 1 });
      expect(await tab.page.title()).to.equal('Request moves · Book outbound');
      service.simulator.setBehaviour({ ...NEVER_SHIPS, outage: true });
      await amend('moves', { 'Address line 1': '2 New Street', Quantity: '0' });
      expect(await tab.sees('#waiting'))
        .to.include('2 New Street')
        .and.not.include(other);
      await amend('moves', { Phone: '555 0100', Quantity: '2' });
      service.simulator.setBehaviour(NEVER_SHIPS);
      await until('both are applied', async () => (await system.show('moves')).waitingCommands.length === 0);
      const { address, lines } = await system.stored('moves');
      expect(address).to.include({ line1: '2 New Street', phone: '555 0100' });
      expect(lines.map(({ isbn, quantity }) => [isbn, quantity])).to.eql([[book, 2]]);
      await tab.sees('#outcomes p:nth-child(2)', /^Amend moves: (Amended|Sent)/);
    });

    it('starts a form from the address of a re-outbound that waits', async () => {
      await order('readdressed');
      await system.send({
        command: 'reoutbound',
        requestId: 'readdressed',
        attempt: 1,
        address: { ...ADDRESS, line1: '9 New Road' },
      });
      await tab.hurry();
      await tab.sees('#waiting', '9 New Road');
      await tab.act('Amend', { fields: { Phone: '555 0101' } });
      expect((await system.stored('readdressed')).address).to.include({ line1: '9 New Road', phone: '555 0101' });
    });

    it('does not write back an address that was erased while a form was open', async () => {
      await open('forgotten', { [newIsbn()]: 1 }, {}, 'rejected');
      const meanwhile = () => system.send({ command: 'erase', requestId: 'forgotten' });
      const { outcome } = await tab.act('Re-outbound', { fields: { Phone: '555 0102' }, meanwhile });
      expect(outcome).to.include('Its address changed');
      expect((await system.stored('forgotten')).address.line1).to.equal('');
    });

    it('keeps the commands in their places when the request moves on', async () => {
      await open('goes-on', { [book]: 1 }, {}, 'reserved');
      const pause = tab.page.getByRole('button', { name: 'Pause' });
      const { x } = await pause.boundingBox();
      await system.send({ command: 'confirm', requestId: 'goes-on', attempt: 1 });
      await tab.hurry();
      await tab.sees('#commands :disabled', 'Confirm');
      expect((await pause.boundingBox()).x).to.equal(x);
    });

    it('keeps every row in its place while letters arrive and a banner comes and goes', async () => {
      await misplace('aimed-at');
      await tab.visit('');
      const button = tab.row('aimed-at').getByRole('button', { name: 'Dismiss' });
      await button.scrollIntoViewIfNeeded();
      const box = await button.boundingBox();
      await misplace('new-1', 'new-2', 'new-3');
      await tab.hurry();
      await tab.sees('#attention .fresh', '3 new');
      const platforms = [{ name: 'default', failingSince: new Date().toISOString(), cause: 'It is down' }];
      await tab.page.route('**/overview', async (route) =>
        route.fulfill({ json: { ...(await (await route.fetch()).json()), platforms } }),
      );
      await tab.sees('#problems', 'It is down');
      expect(await button.boundingBox()).to.eql(box);
      await tab.page.unrouteAll({ behavior: 'ignoreErrors' });
      await tab.page.getByText('It is down').waitFor({ state: 'detached' });

      const middle = [box.x + box.width / 2, box.y + box.height / 2];
      await (device.hasTouch ? tab.page.touchscreen.tap(...middle) : tab.page.mouse.click(...middle));
      await tab.sees('dialog h2', /^Dismiss .* about aimed-at$/);
      await tab.page.keyboard.press('Escape');
      await misplace('new-4');
      await tab.hurry();
      await tab.touch(tab.page.locator('#attention').getByRole('button', { name: '4 new' }));
      await tab.row('new-4').waitFor();
    });

    it('closes a question when the user goes Back', async () => {
      await tab.follow('Warehouses');
      await tab.press('Add');
      expect(await tab.page.title()).to.equal('Warehouses · Book outbound');
      await tab.page.goBack();
      await tab.dialog.waitFor({ state: 'detached' });
    });

    it('lets only one of two operators replay or dismiss a letter', async () => {
      for (const [index, { id }] of (await listDeadLetters(system.db)).slice(0, 2).entries()) {
        const replaying = replayDeadLetter(system.deployment, id);
        // The dismissal comes first, or while the record is being sent.
        if (index > 0)
          await until(
            'it is claimed',
            async () => 'claim' in (await system.db.collection('deadLetters').findOne({ _id: id })),
          );
        const outcomes = await Promise.allSettled([replaying, dismissDeadLetter(system.deployment, id)]);
        expect(outcomes.map(({ status }) => status).sort()).to.eql(['fulfilled', 'rejected']);
      }
    });

    it('lets only one of two operators restore or write off a copy', async () => {
      const sn = await shipShort('disputed');
      const headers = { authorization: `Bearer ${TOKENS.write}`, 'content-type': 'application/json' };
      const act = (verb) =>
        fetch(`${service.url}/console-api/quarantine/${verb}`, {
          method: 'POST',
          headers,
          body: JSON.stringify({ id: sn }),
        });
      const statuses = (await Promise.all(['restore', 'write-off'].map(act))).map(({ status }) => status);
      expect(statuses).to.have.members([200, 409]);
      expect((await traceCopy(system.db, sn)).status).to.equal(statuses[0] === 200 ? 'available' : 'written-off');
    });

    it('restores a copy from its own page, and then no longer calls it quarantined', async () => {
      const sn = await shipShort('short');
      await tab.sees('#request dl', `In quarantine${sn}`);
      await tab.follow(sn);
      await tab.page.getByRole('button', { name: 'Write off' }).waitFor();
      expect((await tab.act('Restore')).outcome).to.equal(`${sn} is back in stock.`);
      await tab.page.goBack();
      expect(await tab.sees('#request dl', `found since${sn}`)).not.to.include('In quarantine');
    });

    it('says that a withdrawn order is withdrawn', async () => {
      const [{ orderId }] = (await order('replaced')).packages;
      await system.send({ command: 'amend', requestId: 'replaced', commandId: 'a', address: ADDRESS });
      const now = await until('it has another', async () =>
        (await system.show('replaced')).packages.find((it) => it.orderId && it.orderId !== orderId),
      );
      await tab.search(orderId);
      await tab.sees('#orderId .notice', 'withdrawn');
      await tab.search(now.orderId);
      expect(await tab.sees('#orderId', now.orderId)).not.to.include('withdrawn');
    });

    it('points at a line with no ISBN, and lets the user choose among named copies', async () => {
      const sns = copiesOf(book, 30)
        .slice(-2)
        .map(({ sn }) => sn);
      await open('named', {}, { lines: [{ isbn: book, sns }] }, 'reserved');
      await tab.press('Amend');
      await tab.dialog.getByLabel('Quantity').fill('1');
      await tab.press('Add a line');
      await tab.press('Amend', tab.dialog);
      await tab.sees('dialog .wrong', 'ISBN');
      expect(await tab.texts('dialog .wrong')).to.eql([
        'It names 2 copies. Untick 1.',
        'Give an ISBN, or a quantity of 0.',
      ]);
      await tab.dialog.getByLabel('ISBN').last().fill(other);
      await tab.touch(tab.dialog.getByLabel(sns[0]));
      await tab.fits();
      await tab.press('Amend', tab.dialog);
      await tab.sees('dialog .notice.good', 'Amended');
      await tab.press('Close');
      expect((await system.show('named')).lines.map((line) => line.sns[0]))
        .to.include(sns[1])
        .and.have.length(2);
    });

    it('says what a partial order lacks, and which grade a backorder waits for', async () => {
      service.simulator.setBehaviour({ shipAfterMs: 0 });
      const none = range(3).map(() => newIsbn());
      await open(
        'partial',
        Object.fromEntries([book, ...none].map((isbn) => [isbn, 1])),
        { fill: 'partial', autoConfirm: true },
        'shipped',
      );
      expect(await tab.sees('#sentence.warn'))
        .to.match(/^Only 1 of 4 copies shipped/)
        .and.include(`1 copy of ${none[2]} (out of stock)`);
      await open(
        'graded',
        {},
        { fill: 'backorder', lines: [{ isbn: book, quantity: 2, grades: ['new', 'good'] }] },
        'backordered',
      );
      await tab.sees('#sentence', `2 copies of ${book} in grade new or good.`);
    });

    it("puts the platform's refusal into words", async () => {
      service.simulator.setBehaviour({ ...NEVER_SHIPS, cancelRefused: 1 });
      await order('kept');
      const words = 'the warehouse will not stop the order (it is already being picked)';
      expect((await tab.act('Cancel request')).outcome).to.equal(`Refused: ${words}.`);
      expect(await tab.sees('#timeline', words)).not.to.include('already-picking');
    });

    it('never shows an erased address on the way Back', async () => {
      await open('erased', { [book]: 1 }, {}, 'reserved');
      await tab.act('Cancel request', { fields: { Reason: `Has left ${ADDRESS.line1}` } });
      await tab.sees('#sentence', ADDRESS.line1);
      await tab.sees('address', ADDRESS.line1);
      await tab.follow('Requests');
      await system.send({ command: 'erase', requestId: 'erased' });
      let release;
      const released = new Promise((resolve) => (release = resolve));
      await tab.page.route('**/search*', (route) => released.then(() => route.continue()));
      await tab.page.goBack();
      expect(await tab.sees('main', 'Timeline')).not.to.include(ADDRESS.line1);
      release();
      await tab.sees('#request dl', 'None is kept');
    });

    it('fits times that are not of today', async () => {
      await tab.page.clock.setSystemTime(Date.now() + 2 * 86_400_000);
      await tab.visit('');
      await tab.sees('#latest time', /^\d{4}-/);
    });
  });
}
