import { existsSync, readdirSync, readFileSync } from 'node:fs';

// This module runs from src/ in tests and from dist/src/ once it is built.
const PARENT = new URL('../', import.meta.url);
const ROOT = existsSync(new URL('topics.yaml', PARENT)) ? PARENT : new URL('../', PARENT);

/** Reads a file that ships with the package, by its path from the package's root. */
export function readPackageFile(path: string): string {
  return readFileSync(new URL(path, ROOT), 'utf8');
}

export function listPackageFolder(path: string): string[] {
  return readdirSync(new URL(path, ROOT)).sort((one, other) => one.localeCompare(other, 'en', { numeric: true }));
}
