import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Deployment } from '../../src/deployment.js';
import { condaPackages } from './conda.js';

type Database = Pick<Deployment, 'config' | 'db'>;

export const installMongoTools = () => condaPackages('mongo-tools=100.13.0');

export async function mongoTool(name: 'mongodump' | 'mongorestore', { config, db }: Database, ...args: string[]) {
  const program = join(await installMongoTools(), 'bin', name);
  await promisify(execFile)(program, [`--uri=${config.mongoUrl}`, `--db=${db.databaseName}`, '--gzip', ...args]);
}

/** As the runbook says. */
export const restoreFrom = (database: Database, folder: string) =>
  mongoTool('mongorestore', database, '--drop', '--stopOnError', `--dir=${folder}`);
