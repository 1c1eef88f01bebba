import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chown, mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { condaPackagesIn } from '../../local/stack/conda.js';
import { cacheFolder } from '../../local/stack/folders.js';
import { freePort, HOST } from '../../local/stack/ports.js';

const NOBODY = 65534;
const SYSTEM_CACHE = '/var/cache/book-outbound';

const SETTINGS = {
  listen_addresses: HOST,
  unix_socket_directories: '',
  max_connections: 150,
  fsync: 'on',
  synchronous_commit: 'on',
  // As much cache as the local MongoDB has.
  shared_buffers: '1GB',
  max_wal_size: '4GB',
  random_page_cost: 1.1,
  plan_cache_mode: 'force_generic_plan',
  jit: 'off',
};

// The server lives until the shell's input closes, which also happens when our process is killed.
const SUPERVISOR = `
  trap '' PIPE
  folder=$1 bin=$2; shift 2
  if "$bin/initdb" --username=bench --pwfile=password --auth=scram-sha-256 --no-locale --encoding=UTF8 "$@" >log 2>&1 &&
    "$bin/pg_ctl" start --wait >>log 2>&1
  then echo ready; read _
  else cat log >&2
  fi
  "$bin/pg_ctl" stop --mode=immediate >/dev/null 2>&1
  rm -rf "$folder"`;

export interface PostgresServer {
  url: string;
  pid: number;
  /** Stops the server and deletes its data. */
  remove(): Promise<void>;
}

/** PostgreSQL in a temporary folder, on a free loopback port. */
export async function startPostgres(): Promise<PostgresServer> {
  // PostgreSQL refuses to run as root, and no other user can read root's own cache.
  const isRoot = process.getuid?.() === 0;
  const programs = await condaPackagesIn(isRoot ? SYSTEM_CACHE : cacheFolder(), ['postgresql=18.6']);
  const folder = await mkdtemp(join(tmpdir(), 'outbound-postgres-'));
  const [port, password] = [await freePort(), randomUUID()];
  await writeFile(join(folder, 'password'), password);
  if (isRoot) await chown(folder, NOBODY, NOBODY);

  const settings = Object.entries({ ...SETTINGS, port }).map(([name, value]) => `--set=${name}=${value}`);
  const supervisor = spawn('/bin/sh', ['-c', SUPERVISOR, 'postgres', folder, join(programs, 'bin'), ...settings], {
    cwd: folder,
    env: { PATH: process.env.PATH, PGDATA: join(folder, 'data') },
    detached: true,
    ...(isRoot && { uid: NOBODY, gid: NOBODY }),
  });
  const complaint = text(supervisor.stderr);
  const ended = once(supervisor, 'close');
  const started = await Promise.race([once(supervisor.stdout, 'data').then(() => true), ended.then(() => false)]);
  if (!started) throw new Error(`PostgreSQL did not start:\n${await complaint}`);
  return {
    url: `postgres://bench:${password}@${HOST}:${port}/postgres`,
    pid: Number.parseInt(await readFile(join(folder, 'data/postmaster.pid'), 'utf8')),
    async remove() {
      supervisor.stdin.end();
      await ended;
    },
  };
}
