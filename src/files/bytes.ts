import { createReadStream } from 'node:fs';
import { access, constants, stat } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { BadInput, excerpt } from '../input/bad-input.js';

/** `head` is the first four bytes in hex. `read` gives the content, from its start at each call. */
export type Bytes = { head: string; read: () => Readable };

const CAUSES: Record<string, string> = { ENOENT: 'there is no such file', EACCES: 'permission is denied' };

/** `-` is standard input. A pipe is held in memory, because its encoding is checked to its end before it is read. */
export async function openFile(path: string, { takesPipe = false } = {}): Promise<Bytes> {
  const unreadable = (cause: string) => new BadInput('invalid-file', `cannot read ${excerpt(path, 200)}: ${cause}`);
  const refuse = ({ code = 'an unknown error' }) => Promise.reject(unreadable(CAUSES[code] ?? code));
  const stats = path === '-' ? null : await access(path, constants.R_OK).then(() => stat(path), refuse);
  if (stats?.isDirectory()) throw unreadable('it is a folder');
  const isPipe = !stats?.isFile();
  if (isPipe && !takesPipe) throw unreadable('a pipe can be read only once, so save it to a file first');
  const chunks = await (stats ? createReadStream(path, isPipe ? {} : { end: 3 }) : process.stdin).toArray();
  const head = Buffer.concat(chunks.slice(0, 4) as Buffer[]).toString('hex', 0, 4);
  return { head, read: () => (isPipe ? Readable.from(chunks) : createReadStream(path)) };
}
