import { createHash } from 'node:crypto';
import { Dice } from '../simulation/dice.js';

/** Random choices that depend on nothing but the seed and the purpose. */
export function diceFor(seed: number, purpose: string): Dice {
  return new Dice(createHash('sha256').update(`${seed}/${purpose}`).digest().readUInt32BE());
}
