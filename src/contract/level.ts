import type { Condition } from './types.js';

/** The copies of one book in one warehouse, condition and grade. */
export interface Level {
  isbn: string;
  warehouse: string;
  condition: Condition;
  /** Null for ungraded and defective copies. */
  grade: string | null;
  available: number;
  /** Reserved, and not yet shipped. */
  held: number;
  /** A line that waits counts once, under its first warehouse and its first grade. */
  backordered: number;
}
