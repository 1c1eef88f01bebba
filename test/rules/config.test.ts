import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { loadConfig } from '../../src/config/config.js';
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
    expect(config.bridge.secrets).to.deep.equal([]);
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
});
