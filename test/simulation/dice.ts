/** The only source of chance in a run: a Weyl sequence through MurmurHash3's finaliser. */
export class Dice {
  private state: number;

  constructor(seed: number) {
    this.state = scramble(seed);
  }

  readonly next = (): number => scramble((this.state = (this.state + 0x9e3779b9) | 0)) / 2 ** 32;

  chance(probability: number): boolean {
    return probability > 0 && this.next() < probability;
  }

  /** Both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.between(0, items.length - 1)]!;
  }

  shuffled<Item>(items: readonly Item[]): Item[] {
    const result: Item[] = [];
    for (const item of items) result.splice(this.between(0, result.length), 0, item);
    return result;
  }
}

function scramble(value: number): number {
  value = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  value = Math.imul(value ^ (value >>> 13), 0xc2b2ae35);
  return (value ^ (value >>> 16)) >>> 0;
}
