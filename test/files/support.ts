import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { Command } from 'commander';
import { withFileFlags } from '../../apps/cli/file-flags.js';
import { openStockFile } from '../../src/files/stock-file.js';
import { BadInput } from '../../src/input/bad-input.js';

export { BOOK, OTHER_BOOK, reserve, SEEDED } from '../rules/input/support.js';

/** Call inside a `describe`. Gives a function that saves content and returns its path. */
export function useFiles() {
  let folder;
  let count = 0;
  before(() => (folder = mkdtempSync(join(tmpdir(), 'outbound-files-'))));
  after(() => rmSync(folder, { recursive: true }));
  return (content) => {
    const path = join(folder, `file-${count++}`);
    writeFileSync(path, content);
    return path;
  };
}

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

export const stockRows = async (path, options = {}) =>
  (await collect((await openStockFile(path, options)).rows())).flat();

/** The copy of each row, or its message. */
export const copies = async (path, options = {}) =>
  (await stockRows(path, options)).map((row) => row.copy ?? row.message ?? `skipped: ${row.skipped}`);

/** The options that a command line gives. */
export const flags = (...args) =>
  withFileFlags(new Command().exitOverride().configureOutput({ writeErr() {} }))
    .parse(args, { from: 'user' })
    .opts();

export async function notices(path, options = {}) {
  const told = [];
  await openStockFile(path, { ...options, onNotice: (notice) => told.push(notice) });
  return told;
}

export async function rejection(promise) {
  const error = await promise.catch((error) => error);
  expect(error).to.be.instanceOf(BadInput);
  return error.message;
}
