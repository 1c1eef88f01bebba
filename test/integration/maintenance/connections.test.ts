import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import kafkajs from 'kafkajs';
import { range } from '../../../src/collections.js';
import { loadConfig } from '../../../src/config/config.js';
import { Gateway } from '../../../src/kafka/gateway.js';
import { Writer } from '../../../src/kafka/writer.js';
import { repartition } from '../../../apps/operations/procedures/repartition.js';
import { setUp } from '../../../apps/operations/setup/setup.js';
import { copiesOf, newIsbn, reserve } from '../../support/books.js';
import { withAdmin } from '../../support/kafka-admin.js';
import { testStack } from '../../support/stack.js';
import { openSystem, spawnCli } from '../../support/system.js';
import { dedupKey } from '../../../processors/matching/dedup.js';
import { redisPrefix } from '../../../src/redis/connect.js';
import { redisCluster, registryProxy, securedKafka } from './secured-servers.js';
import { failureOf, quietly } from './support.js';

const { AclOperationTypes, AclPermissionTypes, AclResourceTypes, ResourcePatternTypes } = kafkajs;
const NAMESPACE = `test-${randomBytes(4).toString('hex')}`;
const PASSWORDS = { operator: 'operator-secret', worker: 'worker-secret', shop: 'shop-secret' };

/** The table in docs/runbook.md. */
const GRANTS = [
  ['worker', 'TOPIC', '', ['READ', 'WRITE']],
  ['worker', 'GROUP', 'outbound.', ['READ']],
  ['operator', 'TOPIC', '', ['READ', 'WRITE', 'CREATE', 'ALTER', 'DESCRIBE_CONFIGS']],
  ['operator', 'GROUP', 'outbound.', ['DESCRIBE']],
  ['shop', 'TOPIC', 'outbound.commands', ['WRITE']],
  ['shop', 'TOPIC', 'outbound.events', ['READ']],
] as const;

describe('production connections', () => {
  let folder, kafka, redis, registry, system;
  const as = (user: string) => ({ OUTBOUND_KAFKA_USERNAME: user, OUTBOUND_KAFKA_PASSWORD: PASSWORDS[user] });
  const grant = (grants) =>
    withAdmin({ settings: { brokers: [kafka.plain] } }, (admin) =>
      admin.createAcls({
        acl: grants.flatMap(([user, type, prefix, operations]) =>
          operations.map((operation) => ({
            principal: `User:${user}`,
            host: '*',
            resourceType: AclResourceTypes[type],
            resourceName: `${NAMESPACE}.${prefix}`,
            resourcePatternType: ResourcePatternTypes.PREFIXED,
            operation: AclOperationTypes[operation],
            permissionType: AclPermissionTypes.ALLOW,
          })),
        ),
      }),
    );

  before(async () => {
    folder = await mkdtemp(join(tmpdir(), 'outbound-secured-'));
    registry = await registryProxy((await testStack()).env().OUTBOUND_REGISTRY_URL, 'outbound:registry:secret');
    [kafka, redis] = await Promise.all([securedKafka(folder, PASSWORDS), redisCluster(folder, 'redis@secret')]);
    await Promise.all([kafka.start(), redis.start()]);
    await grant(GRANTS);
    system = await openSystem({
      OUTBOUND_NAMESPACE: NAMESPACE,
      OUTBOUND_KAFKA_BROKERS: kafka.address,
      OUTBOUND_KAFKA_CA_FILE: kafka.caFile,
      ...as('operator'),
      OUTBOUND_REGISTRY_URL: registry.url,
      OUTBOUND_REGISTRY_USERNAME: 'outbound',
      OUTBOUND_REGISTRY_PASSWORD: 'registry:secret',
      OUTBOUND_REDIS_URL: redis.url,
      OUTBOUND_REDIS_CLUSTER: 'true',
    });
  });

  after(async () => {
    try {
      await grant([['operator', 'TOPIC', '', ['DELETE']]]);
      await system?.close();
    } finally {
      await Promise.all([kafka?.stop(), redis?.stop(), registry?.stop()]);
      await rm(folder, { recursive: true });
    }
  });

  it('ships over SCRAM and TLS, with registry credentials and the dedup set in a Redis Cluster', async () => {
    const books = range(4).map((partition) => newIsbn(partition));
    // Redis says that the oldest copies are being picked. MongoDB alone would give those.
    const key = dedupKey(redisPrefix(system.config.namespace, system.deployment.layout));
    const picked = books.flatMap((book) => [Date.now(), copiesOf(book, 1)[0].sn]);
    await Promise.any(redis.nodes.map((node) => node.zadd(key, ...picked)));
    const worker = system.spawnWorker(['--simulate-platform'], { ...as('worker'), OUTBOUND_LOG_LEVEL: 'debug' });
    await system.stock(books.flatMap((book) => copiesOf(book, 3)));

    await system.send(reserve('r1', Object.fromEntries(books.map((book) => [book, 1])), { autoConfirm: true }));
    const { lines } = await system.untilState('r1', 'shipped');
    expect(lines.flatMap((line) => line.sns)).to.deep.equal(books.map((book) => copiesOf(book, 2)[1].sn));

    worker.child.kill('SIGTERM');
    const { code, stdout, stderr } = await worker.finished;
    expect(code).to.equal(0);
    expect(stdout + stderr).not.to.include('secret');
  });

  it('lets an upstream service send commands, and not forge a message to an inbox', async () => {
    const gateway = new Gateway(loadConfig({ ...system.env, ...as('shop') }));
    const writer = new Writer(gateway.kafka);
    try {
      const record = { key: 'r2', value: Buffer.from(JSON.stringify(reserve('r2', { [newIsbn()]: 1 }))) };
      expect(await gateway.sendBytes('commands', [record])).to.have.length(1);
      const forged = { ...record, topic: system.deployment.topics.requests, partition: 0 };
      expect(await failureOf(writer.send([forged]))).to.match(/not authorized/i);
    } finally {
      await Promise.all([gateway.close(), writer.close()]);
    }
  });

  describe('with a client certificate', () => {
    const certified = (settings) => ({
      ...system.env,
      OUTBOUND_KAFKA_BROKERS: kafka.mutual,
      OUTBOUND_KAFKA_USERNAME: '',
      OUTBOUND_KAFKA_PASSWORD: '',
      ...settings,
    });

    it('ships, with the rights of the name in it', async () => {
      const worker = system.spawnWorker(['--simulate-platform'], certified(kafka.certificates.worker));
      const book = newIsbn();
      await system.stock(copiesOf(book, 1));
      await system.send(reserve('certified', { [book]: 1 }, { autoConfirm: true }));
      await system.untilState('certified', 'shipped');
      worker.child.kill('SIGTERM');
      expect((await worker.finished).code).to.equal(0);
      expect(await failureOf(setUp(loadConfig(certified(kafka.certificates.worker))))).to.match(/authoriz/i);
    });

    it('names the broker that refuses a missing or unknown one', async () => {
      for (const settings of [{}, kafka.certificates.stranger]) {
        expect(await failureOf(setUp(loadConfig(certified(settings))))).to.include(
          `Cannot use Kafka at ${kafka.mutual}`,
        );
      }
    });

    it('names the settings of a key that is missing, locked or of another certificate', () => {
      const { worker, stranger } = kafka.certificates;
      const mistakes = [
        { OUTBOUND_KAFKA_KEY_FILE: '' },
        { OUTBOUND_KAFKA_KEY_PASSWORD: '' },
        { OUTBOUND_KAFKA_KEY_PASSWORD: 'wrong-secret' },
        { OUTBOUND_KAFKA_KEY_FILE: stranger.OUTBOUND_KAFKA_KEY_FILE },
      ];
      for (const mistake of mistakes) {
        expect(() => loadConfig({ ...worker, ...mistake })).to.throw(/^(?!.*secret).*OUTBOUND_KAFKA_KEY_FILE/);
      }
    });
  });

  it("repartitions with the operator's rights", async () => {
    expect(await repartition(system.config, 5, quietly)).to.include({ changed: true });
  });

  const mistakes = {
    'Kafka password': [{ OUTBOUND_KAFKA_PASSWORD: 'wrong-secret' }, /Kafka.*authentication failed/i],
    'certificate authority': [
      { OUTBOUND_KAFKA_CA_FILE: '', OUTBOUND_KAFKA_TLS: 'true' },
      /Kafka.*self-signed certificate/,
    ],
    'registry password': [{ OUTBOUND_REGISTRY_PASSWORD: 'wrong-secret' }, /schema registry.*(401|Unauthorized)/],
  };
  for (const [name, [settings, message]] of Object.entries(mistakes)) {
    it(`names a wrong ${name}, and prints no password`, async () => {
      const env = { ...system.env, ...settings, OUTBOUND_LOG_LEVEL: 'debug' };
      const { code, stdout, stderr } = await spawnCli(['setup'], env).finished;
      expect(code).to.equal(1);
      expect(stderr.split('\n')[0]).to.match(message);
      expect(stdout + stderr).not.to.include('secret');
    });
  }
});
