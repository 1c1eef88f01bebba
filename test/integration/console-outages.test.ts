import { expect } from 'chai';
import { pino } from 'pino';
import { startService } from '../../apps/worker/service.js';
import { loadConfig } from '../../src/config/config.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { launchChromium, ODD, openConsole, PHONE, TOKEN_SETTINGS, TOKENS } from '../support/browser.js';
import { relayTo } from '../support/relay.js';
import { openSystem, type System } from '../support/system.js';

describe('the console in Chromium while a server is away', () => {
  const book = newIsbn();
  const [first, second] = [`first ${ODD}`, `second ${ODD}`];
  let system: System;
  let kafka, mongo, redis, api, browser, tab;

  before(async function () {
    browser = await launchChromium(this);
    system = await openSystem(TOKEN_SETTINGS);
    const { env } = system;
    [kafka, mongo, redis] = await Promise.all(
      [env.OUTBOUND_KAFKA_BROKERS, env.OUTBOUND_MONGO_URL, env.OUTBOUND_REDIS_URL].map(relayTo),
    );
    // The workers keep their servers. Only the process that serves the console loses them.
    const config = loadConfig({
      ...env,
      OUTBOUND_KAFKA_BROKERS: kafka.setting,
      OUTBOUND_MONGO_URL: `mongodb://${new URL(mongo.setting).host}/?directConnection=true&serverSelectionTimeoutMS=1000`,
      OUTBOUND_REDIS_URL: redis.setting,
    });
    [api] = await Promise.all([
      startService(config, { roles: ['api'], logger: pino({ level: 'silent' }) }),
      system.run({ roles: ['requests', 'matching'], simulator: undefined }),
    ]);
    await system.stock(copiesOf(book, 2));
    await system.send(reserve(first, { [book]: 1 }), reserve(second, { [book]: 1 }));
    await system.atRest(first, second);
    tab = await openConsole(browser, api.url, TOKENS.write, PHONE);
  });

  afterEach(() => [kafka, mongo, redis].forEach((relay) => relay.mend()));

  after(async () => {
    await browser?.close();
    await api?.stop();
    for (const relay of [kafka, mongo, redis]) relay?.close();
    await system?.close();
  });

  it('says what the audit did not check without a platform', async () => {
    const { outcome } = await tab.act('Run audit');
    await tab.sees('#audit', 'Partly audited');
    for (const words of [outcome, await tab.sees('#attention')])
      expect(words).to.include('Platform orders were not checked').and.not.include('clean');
  });

  it('shows loading, and then stale data, while the service hangs', async () => {
    await tab.search(first);
    await tab.sees('#request h2', first);
    let release;
    const released = new Promise((resolve) => (release = resolve));
    await tab.page.route('**/console-api/**', (route) => released.then(() => route.continue()).catch(() => {}));
    await tab.search(second);
    await tab.sees('#loading');
    expect(await tab.sees('main')).to.equal('Loading…');
    expect(await tab.sees('#connection')).to.equal('loading');

    const asked = tab.page.waitForRequest(/search/);
    await tab.page.goBack();
    await asked;
    await tab.hurry(5_000);
    await tab.sees('#problems', /slow to answer\. What is shown is from \d/);
    expect(await tab.sees('main.stale h2')).to.include(first);
    expect(await tab.sees('#connection')).to.equal('not live');
    release();
    await tab.sees('#connection', /^live$/);
    await tab.page.unrouteAll();
  });

  it('without Kafka, finds everything, and sends a command again under its id once Kafka is back', async () => {
    kafka.cut();
    await tab.search(book);
    await tab.sees('#holders', second);
    await tab.follow('Requests');
    await tab.follow(first, tab.page.locator('#requests'));
    await tab.sees('#sentence', 'Its copies are held');

    const sent = [];
    tab.page.on('request', (request) => request.method() === 'POST' && sent.push(request.postDataJSON()));
    await tab.press('Pause');
    await tab.dialog.getByLabel('Reason').fill(ODD);
    await tab.press('Pause', tab.dialog);
    expect(await tab.sees('dialog .notice')).to.include('Kafka may not have stored this');
    await tab.sees('#problems', 'Kafka is away');
    await tab.fits();
    kafka.mend();
    await tab.press('Pause', tab.dialog);
    await tab.sees('dialog .notice.good', ODD);
    await tab.press('Close');
    expect(sent).to.eql([sent[0], sent[0]]);
    expect((await system.show(first)).timeline.filter(({ command }) => command === 'pause')).to.have.lengthOf(1);
  });

  it('without MongoDB, marks what it shows as stale, claims no outcome, and recovers', async () => {
    await tab.sees('#sentence', 'It is paused');
    mongo.cut();
    await tab.hurry();
    await tab.sees('#problems', 'MongoDB cannot be reached. What is shown is from');
    await tab.sees('main.stale');
    expect((await tab.act('Amend', { fields: { City: '上海' } })).outcome).to.equal('MongoDB cannot be reached.');
    expect((await tab.act('Cancel request')).outcome).to.include('its outcome is not known yet');
    await tab.search('never asked for');
    await tab.sees('#problems', /^MongoDB cannot be reached\.$/);
    expect(await tab.texts('main')).to.eql(['']);

    mongo.mend();
    await tab.page.goBack();
    await tab.sees('#sentence', 'It was cancelled');
    await tab.sees('#connection', /^live$/);
    await tab.close();
  });
});
