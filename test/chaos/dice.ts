import { createHash } from 'node:crypto';
import { seededRandom } from '../../local/seeded-random.js';

/** Random choices that depend on nothing but the seed and the purpose. */
export class Dice {
  private readonly random: () => number;

  constructor(seed: number, purpose: string) {
    this.random = seededRandom(createHash('sha256').update(`${seed}/${purpose}`).digest().readUInt32BE());
  }

  below(limit: number): number {
    return Math.floor(this.random() * limit);
  }

  percent(chance: number): boolean {
    return this.below(100) < chance;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.below(items.length)]!;
  }

  shuffled<Item>(items: readonly Item[]): Item[] {
    const rest = [...items];
    return items.map(() => rest.splice(this.below(rest.length), 1)[0]!);
  }
}
