import { PROCESSORS } from '../../src/contract/topics.js';

export const ROLES = [...PROCESSORS, 'bridge', 'api'] as const;
export type Role = (typeof ROLES)[number];
