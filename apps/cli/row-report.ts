import { counted, warn } from './output.js';

const SHOWN_ROWS = 5;
const QUOTED = /"(?:[^"\\]|\\.)*"/g;

interface Cause {
  message: string;
  count: number;
  rows: number[];
  values: Set<string>;
}

/** Gathers what there is to say about the rows of a file, so that all rows with one cause are one message. */
export class RowReport {
  private readonly causes = new Map<string, Cause>();

  constructor(private readonly noun: 'row' | 'line' = 'row') {}

  /** Without a `key`, two messages have one cause if they differ only in their values, numbers and flags. */
  add(row: number, message: string, key = message.replace(QUOTED, '').replace(/\d+| --.*/gs, '')): void {
    const cause = this.causes.get(key) ?? { message, count: 0, rows: [], values: new Set() };
    this.causes.set(key, cause);
    if (cause.count++ < SHOWN_ROWS) cause.rows.push(row);
    const [value] = message.match(QUOTED) ?? [];
    if (value && cause.values.size <= SHOWN_ROWS + 1) cause.values.add(value);
  }

  lines(): string[] {
    const few = (items: unknown[], count: number) =>
      [...items.slice(0, SHOWN_ROWS), ...(count > SHOWN_ROWS ? ['…'] : [])].join(', ');
    return [...this.causes.values()].map(({ message, count, rows, values }) => {
      if (count === 1) return `${this.noun} ${rows[0]}: ${message}`;
      const others = [...values].slice(1);
      const also = others.length > 0 ? ` (also ${few(others, others.length)})` : '';
      // Before the advice, which may end in a flag to paste.
      const at = message.replace(QUOTED, (text) => ' '.repeat(text.length)).search(/: |$/);
      const example = `${this.noun} ${rows[0]}: ${message.slice(0, at)}${also}${message.slice(at)}`;
      return `${counted(count, this.noun)} (${few(rows, count)}) are like ${example}`;
    });
  }

  print(): void {
    for (const line of this.lines()) warn(line);
  }
}
