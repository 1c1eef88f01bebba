// Servers that are set up as production's would be, on loopback.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { createServer, request } from 'node:http';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { Redis } from 'ioredis';
import { condaPackages } from '../../../local/stack/conda.js';
import { javaBinary, kafkaClasspath } from '../../../local/stack/java.js';
import { freePort, freePorts, HOST, isListening } from '../../../local/stack/ports.js';
import { ScratchStack } from '../../../local/stack/stack.js';
import { range } from '../../../src/collections.js';
import { until } from '../../support/until.js';

const run = promisify(execFile);
const QUICK_JVM = '-XX:TieredStopAtLevel=1';

/** A broker with ACLs, a listener for SCRAM over TLS and one for client certificates. Its plain listener is the administrator's. */
export async function securedKafka(folder: string, passwords: Record<string, string>) {
  const java = await javaBinary();
  const [keystore, caFile] = [join(folder, 'broker.p12'), join(folder, 'ca.pem')];
  const keytool = (...args: string[]) =>
    run(join(dirname(java), 'keytool'), [...args, '-keystore', keystore, '-storepass', 'keystore', `-J${QUICK_JVM}`]);
  await keytool('-genkeypair', '-keyalg', 'EC', '-dname', 'CN=broker', '-ext', `san=ip:${HOST}`);
  await keytool('-exportcert', '-rfc', '-file', caFile);

  const [worker, stranger] = [await clientCertificate(folder, 'worker'), await clientCertificate(folder, 'stranger')];

  const [address, mutual] = [`${HOST}:${await freePort()}`, `${HOST}:${await freePort()}`];
  const stack = new ScratchStack(join(folder, 'kafka'), {
    ports: await freePorts(),
    kafkaProperties: (defaults) => ({
      listeners: `${defaults.listeners},SECURE://${address},MUTUAL://${mutual}`,
      'advertised.listeners': `${defaults['advertised.listeners']},SECURE://${address},MUTUAL://${mutual}`,
      'listener.security.protocol.map': `${defaults['listener.security.protocol.map']},SECURE:SASL_SSL,MUTUAL:SSL`,
      'listener.name.mutual.ssl.client.auth': 'required',
      'listener.name.mutual.ssl.truststore.type': 'PEM',
      'listener.name.mutual.ssl.truststore.location': worker.OUTBOUND_KAFKA_CERT_FILE,
      'ssl.principal.mapping.rules': 'RULE:^CN=(.*)$/$1/',
      'sasl.enabled.mechanisms': 'SCRAM-SHA-512',
      'listener.name.secure.scram-sha-512.sasl.jaas.config':
        'org.apache.kafka.common.security.scram.ScramLoginModule required;',
      'ssl.keystore.type': 'PKCS12',
      'ssl.keystore.location': keystore,
      'ssl.keystore.password': 'keystore',
      'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
      'super.users': 'User:ANONYMOUS',
    }),
  });
  const plain = stack.env().OUTBOUND_KAFKA_BROKERS;
  async function start() {
    await stack.start('kafka');
    const tool = [
      QUICK_JVM,
      '-cp',
      await kafkaClasspath(),
      'org.apache.kafka.tools.ConfigCommand',
      '--bootstrap-server',
      plain,
    ];
    const add = ([user, password]) =>
      run(java, [...tool, '--alter', '--user', user, '--add-config', `SCRAM-SHA-512=[password=${password}]`]);
    await Promise.all(Object.entries(passwords).map(add));
  }
  return { address, mutual, certificates: { worker, stranger }, plain, caFile, start, stop: () => stack.remove() };
}

/** The settings for a self-signed certificate whose key is encrypted. */
async function clientCertificate(folder: string, user: string) {
  const [cert, key, password] = [join(folder, `${user}.pem`), join(folder, `${user}.key`), 'key-secret'];
  const openssl = join(await condaPackages('mongodb=8.3.7', 'redis-server=8.8.0'), 'bin/openssl');
  const newKey = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-passout', `pass:${password}`];
  await run(openssl, [
    'req',
    '-x509',
    '-config',
    '/dev/null',
    '-subj',
    `/CN=${user}`,
    ...newKey,
    '-keyout',
    key,
    '-out',
    cert,
  ]);
  return { OUTBOUND_KAFKA_CERT_FILE: cert, OUTBOUND_KAFKA_KEY_FILE: key, OUTBOUND_KAFKA_KEY_PASSWORD: password };
}

/** Three primaries that share the slots and want a password. */
export async function redisCluster(folder: string, password: string) {
  const bin = join(await condaPackages('mongodb=8.3.7', 'redis-server=8.8.0'), 'bin');
  const ports = await Promise.all(range(3).map(freePort));
  const servers = [];
  const nodes = ports.map((port) => new Redis({ host: HOST, port, password, lazyConnect: true }));
  async function start() {
    for (const port of ports) {
      const dir = join(folder, `redis-${port}`);
      await mkdir(dir);
      const settings = { bind: HOST, port, dir, requirepass: password, 'cluster-enabled': 'yes' };
      const args = Object.entries({ ...settings, 'cluster-port': await freePort() });
      servers.push(
        spawn(
          join(bin, 'redis-server'),
          args.flatMap(([name, value]) => [`--${name}`, `${value}`]),
          { stdio: 'ignore' },
        ),
      );
      await until('Redis listens', () => isListening(port));
    }
    const addresses = ports.map((port) => `${HOST}:${port}`);
    await run(join(bin, 'redis-cli'), ['-a', password, '--cluster', 'create', ...addresses, '--cluster-yes']);
    for (const node of nodes) {
      await until('the cluster has formed', async () => (await node.cluster('INFO')).includes('cluster_state:ok'));
    }
  }
  async function stop() {
    for (const node of nodes) node.disconnect();
    await Promise.all(servers.map((server) => server.kill('SIGKILL') && once(server, 'exit')));
  }
  return { url: `redis://:${encodeURIComponent(password)}@${HOST}:${ports[0]}`, nodes, start, stop };
}

/** Passes on to a registry only the calls that carry these credentials. */
export async function registryProxy(registryUrl: string, credentials: string) {
  const { origin, pathname } = new URL(registryUrl);
  const server = createServer((incoming, outgoing) => {
    const { authorization, ...headers } = incoming.headers;
    if (authorization !== `Basic ${Buffer.from(credentials).toString('base64')}`) {
      return outgoing.writeHead(401, { 'content-type': 'application/json' }).end('{"message":"Unauthorized"}');
    }
    const passed = request(origin + incoming.url, { method: incoming.method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(passed.on('error', () => outgoing.destroy()));
  });
  await once(server.listen(0, HOST), 'listening');
  return {
    url: `http://${HOST}:${server.address().port}${pathname}`,
    stop: () => server.close().closeAllConnections(),
  };
}
