import { createReadStream } from 'node:fs';
import { access, constants, stat } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { BadInput, excerpt } from '../input/bad-input.js';

/** The content of a file, from its start at each call. */
export type Bytes = () => AsyncIterable<Buffer> | Iterable<Buffer>;

const CHUNK_BYTES = 64 * 1024;
const CAUSES: Record<string, string> = { ENOENT: 'there is no such file', EACCES: 'permission is denied' };

const unreadable = (path: string, cause: string) =>
  new BadInput('invalid-file', `cannot read ${excerpt(path, 200)}: ${cause}`);

async function isPipe(path: string): Promise<boolean> {
  if (path === '-') return true;
  const refuse = ({ code = 'an unknown error' }) => Promise.reject(unreadable(path, CAUSES[code] ?? code));
  const stats = await access(path, constants.R_OK).then(() => stat(path), refuse);
  if (stats.isDirectory()) throw unreadable(path, 'it is a folder');
  return !stats.isFile();
}

export async function openFile(path: string): Promise<Bytes> {
  if (await isPipe(path)) throw unreadable(path, 'a pipe can be read only once, so save it to a file first');
  return () => createReadStream(path, { highWaterMark: CHUNK_BYTES });
}

/** `-` is standard input. A pipe is held in memory, because its encoding is known only at its end. */
export async function openFileOrPipe(path: string): Promise<Bytes> {
  if (!(await isPipe(path))) return openFile(path);
  const content = await buffer(path === '-' ? process.stdin : createReadStream(path));
  return function* () {
    for (let at = 0; at < content.length; at += CHUNK_BYTES) yield content.subarray(at, at + CHUNK_BYTES);
  };
}

export async function firstChunk(bytes: Bytes): Promise<Buffer> {
  for await (const chunk of bytes()) return chunk;
  return Buffer.alloc(0);
}
