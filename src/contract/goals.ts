// What the sender of a command can wait for, at every entrance.

/** `applied`: the command has had its own effect. */
export const GOALS = [
  'backordered',
  'reserved',
  'pending-merge',
  'packed',
  'ordered',
  'shipped',
  'cancelled',
  'applied',
] as const;

export type Goal = (typeof GOALS)[number];

const FORWARD = ['backordered', 'reserved', 'pending-merge', 'packed', 'ordered', 'shipped', 'partially-shipped'];
const LAST_STATES = new Set(['shipped', 'partially-shipped', 'cancelled', 'expired', 'rejected']);

/** What an attempt's state means for the goal of an accepted command. Null while the goal lies ahead. */
export function progressTo(goal: Goal, state: string): 'reached' | 'missed' | null {
  if (goal === 'applied') return 'reached';
  if (goal === 'cancelled' ? state === goal : FORWARD.indexOf(state) >= FORWARD.indexOf(goal)) return 'reached';
  return LAST_STATES.has(state) ? 'missed' : null;
}
