/** The words of a slot. An empty slot has row 0. */
const [SN_LOW, SN_HIGH, CONTENT, ROW, SLOT_WORDS] = [0, 1, 2, 3, 4];

/**
 * Finds the SNs that a file lists twice. A Map would take over 100 MB for a million, so this is an open-addressing
 * table of hashes, at 16 bytes a slot. Two SNs of a million share their 64 bits in one file of 30 million, and then
 * give a false error, not a lost copy.
 */
export class SeenCopies {
  private table = new Int32Array(1024 * SLOT_WORDS);
  private count = 0;

  /** Remembers the first row of each SN, and returns it for a later one. */
  add(row: number, copy: { sn: string }): { row: number; same: boolean } | null {
    const low = hash(copy.sn, 0x5bd1e995);
    const high = hash(copy.sn, 0x1b873593);
    const content = hash(Object.values(copy).join('\n'), 0x27d4eb2f);
    const slot = this.slotOf(low, high);
    const first = this.table[slot + ROW];
    if (first) return { row: first, same: this.table[slot + CONTENT] === content };

    this.table.set([low, high, content, row], slot);
    if (++this.count * SLOT_WORDS > this.table.length * 0.75) this.grow();
    return null;
  }

  private slotOf(low: number, high: number): number {
    const { table } = this;
    const mask = table.length - 1;
    let slot = (low * SLOT_WORDS) & mask;
    while (table[slot + ROW] && (table[slot + SN_LOW] !== low || table[slot + SN_HIGH] !== high)) {
      slot = (slot + SLOT_WORDS) & mask;
    }
    return slot;
  }

  private grow(): void {
    const old = this.table;
    this.table = new Int32Array(old.length * 2);
    for (let slot = 0; slot < old.length; slot += SLOT_WORDS) {
      if (!old[slot + ROW]) continue;
      const words = old.subarray(slot, slot + SLOT_WORDS);
      this.table.set(words, this.slotOf(words[SN_LOW] ?? 0, words[SN_HIGH] ?? 0));
    }
  }
}

/** Each odd multiplier gives an independent 32-bit hash. */
function hash(text: string, multiplier: number): number {
  let state = multiplier;
  for (let i = 0; i < text.length; i++) {
    state = Math.imul(state ^ text.charCodeAt(i), multiplier);
    state ^= state >>> 15;
  }
  return state;
}
