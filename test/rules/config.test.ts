import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { loadConfig } from '../../src/config/config.js';
import { settingWarnings } from '../../src/config/environment.js';
import { SETTINGS } from '../../src/config/settings.js';
import { readPackageFile } from '../../src/package-files.js';

describe('settings', () => {
  const folder = mkdtempSync(join(tmpdir(), 'outbound-config-'));
  after(() => rmSync(folder, { recursive: true }));
  const fileOf = (text) => {
    writeFileSync(join(folder, 'settings.env'), text);
    return join(folder, 'settings.env');
  };

  it('default to the local stack, a six-minute purge and no secret', () => {
    const config = loadConfig({});
    expect(config.kafka.brokers).to.deep.equal(['127.0.0.1:19092']);
    expect(config).to.include({ namespace: null, purgeAfterMs: 360_000 });
    expect(config.platforms[0].secrets).to.deep.equal([]);
  });

  it('give a warehouse a platform that inherits no secret, and share one between like settings', () => {
    const url = 'http://127.0.0.1:1';
    const { platforms } = loadConfig({
      OUTBOUND_PLATFORM_TOKEN: 'ours',
      OUTBOUND_WEBHOOK_SECRET: 'one',
      OUTBOUND_PLATFORMS: JSON.stringify({ south: { url }, east: { url } }),
    });
    expect(platforms).to.have.length(2);
    expect(platforms[1]).to.deep.include({ name: 'south', warehouses: ['south', 'east'], token: null, secrets: [] });
    for (const [given, cause] of [
      [{ south: {} }, 'south: must have a url'],
      [{ south: { url }, South: { url } }, 'South: another platform has this name'],
      [{ south: { url, webhookSecret: 'one' } }, 'a webhookSecret of its own'],
    ])
      expect(() => loadConfig({ OUTBOUND_WEBHOOK_SECRET: 'one', OUTBOUND_PLATFORMS: JSON.stringify(given) })).to.throw(
        cause,
      );
  });

  it('come from a file as Windows saves it, and the environment wins', () => {
    const OUTBOUND_CONFIG = fileOf('\ufeffOUTBOUND_NAMESPACE=file\r\n# comment\r\nOUTBOUND_PURGE_AFTER=2m\r\n');
    expect(loadConfig({ OUTBOUND_CONFIG, OUTBOUND_NAMESPACE: 'env' })).to.include({
      namespace: 'env',
      purgeAfterMs: 120_000,
    });
  });

  it('refuse a misspelt name in a file', () => {
    expect(() => loadConfig({ OUTBOUND_CONFIG: fileOf('OUTBOUND_NAMESPCE=x') })).to.throw(
      'unknown settings: OUTBOUND_NAMESPCE',
    );
  });

  it('warn of a misspelt variable with the nearest setting, and without its value', () => {
    const known = { OUTBOUND_CONFIG: 'a', OUTBOUND_STACK_HOME: 'b', OUTBOUND_TEST_STACK: 'c', OUTBOUND_NAMESPACE: 'd' };
    const misspelt = { OUTBOUND_KAFKA_BROKER: 'k:1', OUTBOUND_MONGODB_URL: 'hunter2', OUTBOUND_HTP_PORT: '80' };
    expect(settingWarnings({ PATH: '/bin', ...known, ...misspelt })).to.deep.equal([
      'OUTBOUND_KAFKA_BROKER is not a setting, and is ignored. The nearest is OUTBOUND_KAFKA_BROKERS.',
      'OUTBOUND_MONGODB_URL is not a setting, and is ignored. The nearest is OUTBOUND_MONGO_URL.',
      'OUTBOUND_HTP_PORT is not a setting, and is ignored. The nearest is OUTBOUND_HTTP_PORT.',
    ]);
  });

  it('pass over what Kubernetes sets for its services', () => {
    const links = {
      SERVICE_HOST: '10.0.0.7',
      SERVICE_PORT: '7400',
      SERVICE_PORT_WEB_API: '7400',
      PORT: 'tcp://10.0.0.7:7400',
      PORT_7400_TCP: 'tcp://10.0.0.7:7400',
      PORT_7400_TCP_PROTO: 'tcp',
      PORT_7400_TCP_PORT: '7400',
      PORT_53_UDP_ADDR: '10.0.0.7',
    };
    const injected = Object.fromEntries(
      ['OUTBOUND', 'OUTBOUND_HTTP', 'OUTBOUND_BRIDGE', 'OUTBOUND_KAFKA'].flatMap((service) =>
        Object.entries(links).map(([name, value]) => [`${service}_${name}`, value]),
      ),
    );
    expect(settingWarnings(injected)).to.deep.equal([]);
    expect(loadConfig(injected)).to.deep.equal(loadConfig({}));
    expect(loadConfig({ ...injected, OUTBOUND_CONFIG: fileOf('OUTBOUND_HTTP_PORT=80') }).http.port).to.equal(80);
    expect(() => loadConfig({ OUTBOUND_HTTP_PORT: 'eighty' })).to.throw('OUTBOUND_HTTP_PORT: must be');
  });

  it('change a business type field by field, and add new ones', () => {
    const given = '{"defective-return":{"hold":"5m"},"transfer":{"packageSize":20}}';
    const { businessTypes } = loadConfig({ OUTBOUND_BUSINESS_TYPES: given });
    expect(businessTypes.get('defective-return')).to.include({ holdMs: 300_000, condition: 'defective' });
    expect(businessTypes.get('transfer')).to.include({ packageSize: 20, condition: 'good' });
  });

  it('name every wrong setting at once, and never its value', () => {
    const wrong = {
      OUTBOUND_REDIS_URL: 'http://:hunter2@host',
      OUTBOUND_PURGE_AFTER: '6',
      OUTBOUND_BUSINESS_TYPES: '{"a":{"hold":1}}',
    };
    expect(() => loadConfig(wrong))
      .to.throw(
        /OUTBOUND_REDIS_URL: must be a URL[^]*OUTBOUND_BUSINESS_TYPES.a.hold: must be a duration[^]*OUTBOUND_PURGE_AFTER/,
      )
      .with.property('message')
      .not.to.contain('hunter2');
  });

  it('are all documented', () => {
    const page = readPackageFile('docs/configuration.md');
    expect(Object.keys(SETTINGS.shape).filter((name) => !page.includes(`\`OUTBOUND_${name}\``))).to.deep.equal([]);
  });

  it('keep a secret that was given in the wrong place out of the error', () => {
    for (const [name, value] of [
      ['OUTBOUND_API_TOKEN_FILE', 'hunter2-hunter2-hunter2'],
      ['OUTBOUND_KAFKA_KEY_FILE', '-----BEGIN PRIVATE KEY-----\nhunter2'],
      ['OUTBOUND_KAFKA_OAUTH_URL', 'https://outbound:hunter2@127.0.0.1/token'],
    ])
      expect(() => loadConfig({ [name]: value }), name).to.throw(new RegExp(`^(?!.*hunter2)${name}`, 's'));
  });

  it('take no file for a setting that names a file', () => {
    const environment = { OUTBOUND_KAFKA_CA_FILE_FILE: fileOf('a certificate') };
    expect(loadConfig(environment).kafka.tls).to.equal(null);
    expect(settingWarnings(environment).join()).to.include('The nearest is OUTBOUND_KAFKA_CA_FILE.');
  });
});
