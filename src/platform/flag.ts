import { digestOf } from '../digest.js';
import type { Write } from '../engine/ports.js';
import { titleOf } from './routes.js';

/** For a movement that cannot be applied. Its id comes from the content, so a repeat is flagged once. */
export function feedFlag(platform: string, at: number, detail: string, sn: string | null, movement: unknown): Write {
  const document = {
    _id: digestOf([platform, movement]),
    at,
    packageId: null,
    reason: 'stock-feed',
    detail: `The feed of ${titleOf(platform)} ${detail}`,
    callback: null,
    sns: sn === null ? [] : [sn],
    resolvedAt: null,
  };
  return { kind: 'ensure', collection: 'flags', document };
}
