import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { settingsOf, updateSettings } from '../../../apps/operations/setup/topic-settings.js';
import { javaBinary, kafkaClasspath } from '../../../local/stack/java.js';
import { freePort, freePorts, HOST } from '../../../local/stack/ports.js';
import { ScratchStack } from '../../../local/stack/stack.js';
import { range } from '../../../src/collections.js';
import { topicNames } from '../../../src/contract/topics.js';
import { changeTopicConfig, configOfTopic, createTopics, ownConfigOfTopic } from '../../../src/kafka/admin.js';
import { startStub } from '../../platform/fixtures.js';
import { copiesOf, newIsbn, reserve } from '../../support/books.js';
import { openSystem, spawnCli } from '../../support/system.js';
import { until } from '../../support/until.js';

const LOGIN = `Basic ${Buffer.from('outbound:client-secret').toString('base64')}`;

describe('a broker with the settings of somebody else', () => {
  let folder, stack, issuer, system, oauth;
  let tokens = 0;

  before(async () => {
    folder = await mkdtemp(join(tmpdir(), 'outbound-broker-'));
    const address = `${HOST}:${await freePort()}`;
    stack = new ScratchStack(join(folder, 'kafka'), {
      ports: await freePorts(),
      kafkaProperties: (defaults) => ({
        'unclean.leader.election.enable': 'true',
        'log.retention.bytes': '1000000',
        'message.max.bytes': '262144',
        listeners: `${defaults.listeners},TOKEN://${address}`,
        'advertised.listeners': `${defaults['advertised.listeners']},TOKEN://${address}`,
        'listener.security.protocol.map': `${defaults['listener.security.protocol.map']},TOKEN:SASL_PLAINTEXT`,
        'sasl.enabled.mechanisms': 'OAUTHBEARER',
        'connections.max.reauth.ms': '3000',
        'listener.name.token.oauthbearer.sasl.jaas.config':
          'org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";',
      }),
    });
    await stack.start('kafka');
    issuer = await startStub((response, { headers, body }) => {
      if (headers.authorization !== LOGIN || String(body) !== 'grant_type=client_credentials')
        return response.writeHead(401).end();
      const claims = { sub: 'outbound', jti: String(++tokens), exp: Date.now() / 1_000 + 8 };
      const parts = [{ alg: 'none' }, claims].map((it) => Buffer.from(JSON.stringify(it)).toString('base64url'));
      response.end(JSON.stringify({ access_token: `${parts.join('.')}.`, expires_in: 8 }));
    });
    await writeFile(join(folder, 'secret'), 'client-secret\r\n');
    oauth = {
      OUTBOUND_KAFKA_BROKERS: address,
      OUTBOUND_KAFKA_SASL_MECHANISM: 'OAUTHBEARER',
      OUTBOUND_KAFKA_OAUTH_URL: issuer.url,
      OUTBOUND_KAFKA_USERNAME: 'outbound',
      OUTBOUND_KAFKA_PASSWORD_FILE: join(folder, 'secret'),
    };
    system = await openSystem({ OUTBOUND_KAFKA_BROKERS: stack.env().OUTBOUND_KAFKA_BROKERS });
  });
  after(async () => {
    await system?.close();
    await Promise.all([stack?.remove(), issuer?.close()]);
    await rm(folder, { recursive: true, force: true });
  });

  it('passes none of them on to our topics, and setup reports later drift', async () => {
    const { kafka, names } = system.gateway;
    for (const name of Object.values(names)) {
      const config = Object.fromEntries(await configOfTopic(kafka, name));
      expect(config, name).to.include({ 'unclean.leader.election.enable': 'false', 'retention.bytes': '-1' });
      expect(Number(config['max.message.bytes']), name).to.be.above(1_000_000);
    }
    await changeTopicConfig(kafka, names.log, [{ name: 'max.message.bytes', value: '50000' }]);
    const { code, stdout, stderr } = await system.cli(['setup']);
    expect(code).to.equal(1);
    expect(stdout + stderr).to.include(`${names.log} has max.message.bytes=50000`);
  });

  it('has an upgrade set them on an older topic, also where its default happens to be right', async () => {
    const [{ kafka }, names] = [system.gateway, topicNames('older')];
    await createTopics(kafka, [{ topic: names.log, numPartitions: 1, replicationFactor: 1, configEntries: [] }]);
    await until('it is served', () => kafka.partitionsOf(names.log, { fresh: true }));
    const { changed } = await updateSettings(kafka, names, { replicas: 1, minInSync: 1 }, false);
    expect(await ownConfigOfTopic(kafka, names.log)).to.have.deep.members(settingsOf('log'));
    expect(changed.join()).to.include('unclean.leader.election.enable').and.not.include('cleanup.policy');
  });

  it('takes a large order in batches that fit, from a worker whose OAuth tokens keep expiring', async () => {
    const { output } = system.spawnWorker(undefined, oauth);
    await until('it has taken over', () =>
      expect(output.stdout, output.stdout + output.stderr).to.include('Took over'),
    );
    const book = newIsbn();
    await system.stock(copiesOf(book, 3_000));
    await until('the first tokens have expired', () => tokens > 1);
    await system.send(reserve('large', { [book]: 3_000 }));
    await system.atRest('large');
    expect(new Set((await system.read('log')).map(({ logId }) => logId)).size).to.equal(6_000);
    await system.stopWorkers();
    const wrong = { ...system.env, ...oauth, OUTBOUND_KAFKA_PASSWORD_FILE: '', OUTBOUND_KAFKA_PASSWORD: 'wrong' };
    const { code, stdout } = await spawnCli(['status'], wrong).finished;
    expect([code, stdout]).to.satisfy(([code, text]) => code === 1 && text.includes('gave no token: HTTP 401'));
  });

  it('slows an import and a worker down with a quota, and both say so and go on', async () => {
    const tool = ['-cp', await kafkaClasspath(), 'org.apache.kafka.tools.ConfigCommand'];
    const quota = ['--alter', '--client', 'book-outbound', '--add-config', 'producer_byte_rate=100000'];
    await promisify(execFile)(await javaBinary(), [
      ...tool,
      '--bootstrap-server',
      system.env.OUTBOUND_KAFKA_BROKERS,
      ...quota,
    ]);
    const { url } = await system.run();
    const [book, file] = [newIsbn(), join(folder, 'stock.csv')];
    await writeFile(file, ['sn,isbn', ...range(4_000).map((index) => `Q${index},${book}`)].join('\n'));
    const importing = spawnCli(['stock', 'import', file], system.env);
    const statuses = new Set();
    await until(
      'the import has ended',
      async () => {
        statuses.add((await fetch(`${url}/readyz`)).status);
        return importing.child.exitCode !== null;
      },
      110_000,
    );
    const { code, stderr } = await importing.finished;
    expect([code, [...statuses]], stderr).to.eql([0, [200]]);
    const warnings = system.logLines.filter(({ level }) => level >= 40).map(({ msg }) => msg);
    expect([...new Set(warnings)]).to.eql(['Kafka throttles this client for its quota, so work is slower.']);
  });
});
