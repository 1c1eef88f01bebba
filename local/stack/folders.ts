import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

function xdg(variable: string, fallback: string): string {
  return resolve(process.env[variable] || join(homedir(), fallback), 'book-outbound');
}

export function cacheFolder(): string {
  return xdg('XDG_CACHE_HOME', '.cache');
}

export function userStackFolder(): string {
  return resolve(process.env.OUTBOUND_STACK_HOME || join(xdg('XDG_DATA_HOME', '.local/share'), 'stack'));
}
