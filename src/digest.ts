import { hash } from 'node:crypto';

/** A short fingerprint of some content. Digests are stored, so the method must never change. */
export function digestOf(content: Buffer | unknown[]): string {
  return hash('sha256', Buffer.isBuffer(content) ? content : JSON.stringify(content)).slice(0, 24);
}
