import { hash } from 'node:crypto';
import { crc32 } from 'node:zlib';

/**
 * Finds the SNs that a file lists twice. It keeps 64 bits of a hash, since a million SNs would take over 100 MB. Two
 * of a million share them in one file of 30 million, and then give a false error, not a lost copy.
 */
export function seenCopies() {
  const rows = new Map<number, number>();
  const [checks, contents]: [number[], number[]] = [[], []];
  /** Remembers the first row of each SN, and returns it for a later one. */
  return (row: number, sn: string, content = ''): { row: number; same: boolean } | null => {
    const digest = hash('sha256', sn, 'buffer');
    const [check, sum] = [digest.readInt32LE(4), crc32(content) | 0];
    let key = digest.readInt32LE(0);
    for (let first; (first = rows.get(key)); key++) {
      if (checks[first] === check) return { row: first, same: contents[first] === sum };
    }
    rows.set(key, row);
    [checks[row], contents[row]] = [check, sum];
    return null;
  };
}
