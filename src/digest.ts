import { hash } from 'node:crypto';

/**
 * A short fingerprint of some content. Digests are stored, so neither the method nor a released list may change. A new
 * field goes into `added`, where it counts only when it is set: what does not use it keeps the digest that it had.
 */
export function digestOf(content: Buffer | unknown[], added: Record<string, unknown> = {}): string {
  const isSet = (value: unknown) => (Array.isArray(value) ? value.length > 0 : (value ?? false) !== false);
  const set = Object.entries(added).filter(([, value]) => isSet(value));
  set.sort(([one], [other]) => (one < other ? -1 : 1));
  return hash('sha256', Buffer.isBuffer(content) ? content : JSON.stringify([...content, ...set])).slice(0, 24);
}
