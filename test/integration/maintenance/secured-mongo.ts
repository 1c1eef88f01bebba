import { execFile, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { MongoClient } from 'mongodb';
import { condaPackages } from '../../../local/stack/conda.js';
import { freePort, HOST, isListening } from '../../../local/stack/ports.js';
import { range } from '../../../src/collections.js';
import { until } from '../../support/until.js';

/** Three members on loopback that demand TLS and a password, set up as the runbook says. */
export async function securedMongo(folder: string) {
  const bin = join(await condaPackages('mongodb=8.3.7', 'redis-server=8.8.0'), 'bin');
  const [key, caFile, identity, keyFile] = ['key.pem', 'ca.pem', 'member.pem', 'keyfile'].map((it) => join(folder, it));
  const ports = await Promise.all(range(3).map(freePort));
  const members = [];
  const clients = [];
  const tls = `tls=true&tlsCAFile=${encodeURIComponent(caFile)}`;
  const urlFor = (user: string, hosts = members.map(({ address }) => address)) =>
    `mongodb://${user}:${user}-secret@${hosts.join()}/?replicaSet=shared&authSource=admin&${tls}`;
  const open = (url: string) => clients[clients.push(new MongoClient(url)) - 1];

  async function launch(port: number) {
    const dbpath = join(folder, `mongodb-${port}`);
    await mkdir(dbpath);
    const settings = {
      ...{ replSet: 'shared', bind_ip: HOST, port, dbpath, wiredTigerCacheSizeGB: 0.25, oplogSize: 128 },
      ...{ keyFile, tlsMode: 'requireTLS', tlsCertificateKeyFile: identity, tlsCAFile: caFile },
    };
    const args = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
    const flags = ['--nounixsocket', '--tlsAllowConnectionsWithoutCertificates'];
    const server = spawn(join(bin, 'mongod'), [...args, ...flags], { stdio: 'ignore' });
    const address = `${HOST}:${port}`;
    const admin = open(`mongodb://root:root-secret@${address}/?directConnection=true&${tls}`).db('admin');
    members.push({ address, server, admin, exited: once(server, 'exit') });
    await until('MongoDB listens', () => isListening(port));
  }

  async function start() {
    const request = `req -x509 -newkey rsa:2048 -nodes -subj /CN=member -addext subjectAltName=IP:${HOST}`.split(' ');
    await promisify(execFile)(join(bin, 'openssl'), [...request, '-keyout', key, '-out', caFile]);
    await writeFile(identity, [await readFile(key), await readFile(caFile)]);
    await writeFile(keyFile, randomBytes(24).toString('hex'), { mode: 0o600 });
    await Promise.all(ports.map(launch));

    // Until there is a user, loopback may make one. A lone member is elected at once, so the others come after.
    const first = open(`mongodb://${members[0].address}/?directConnection=true&${tls}`).db('admin');
    const settings = { catchUpTimeoutMillis: 2_000, heartbeatIntervalMillis: 500 };
    const all = members.map(({ address }, _id) => ({ _id, host: address }));
    await first.command({ replSetInitiate: { _id: 'shared', members: all.slice(0, 1) } });
    await until('there is a primary', async () => (await first.command({ hello: 1 })).isWritablePrimary);
    await first.command({ createUser: 'root', pwd: 'root-secret', roles: ['root'] });
    await members[0].admin.command({
      replSetReconfig: { _id: 'shared', version: 2, members: all, settings },
      force: true,
    });
    for (const { admin } of members.slice(1)) {
      await until('a member follows', async () => (await admin.command({ hello: 1 })).secondary);
    }
  }

  return {
    members,
    urlFor,
    start,
    root: () => open(urlFor('root')),
    async stop() {
      await Promise.all(members.map(({ server, exited }) => (server.kill('SIGKILL'), exited)));
      await Promise.all(clients.map((client) => client.close()));
    },
  };
}
