import { once } from 'node:events';

/** Escapes what could move the cursor, start a line or turn the text around, so that users' text stays text. */
export function plain(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}

/** To standard output. Await it in a loop, so that a slow reader does not fill memory. */
export async function write(text: string): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, 'drain');
}

export function say(line = ''): Promise<void> {
  return write(`${plain(line)}\n`);
}

export function sayJson(value: unknown): Promise<void> {
  return say(JSON.stringify(value));
}

/** One line of standard error. */
export function warn(line: string): void {
  process.stderr.write(`${process.stderr.isTTY ? '\r\x1b[K' : ''}${plain(line)}\n`);
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count.toLocaleString('en')} ${count === 1 ? one : many}`;
}

const TICK_MS = process.stderr.isTTY ? 200 : 2_000;
const STALL_MS = 10_000;

/** Shows on standard error how long work is going. Work that ends quickly shows nothing. */
export class Progress {
  private text = '';
  private shown = '';
  private changedAt = Date.now();
  private stallHint: string | null = null;
  private readonly ticking = setInterval(() => this.show(), TICK_MS).unref();

  /** The hint is printed if the text then stays the same for long. */
  update(text: string, stallHint: string | null = null): void {
    if (text === this.text) return;
    this.text = text;
    this.changedAt = Date.now();
    this.stallHint = stallHint;
  }

  end(): void {
    clearInterval(this.ticking);
    if (this.shown && process.stderr.isTTY) process.stderr.write('\r\x1b[K');
  }

  private show(): void {
    if (this.stallHint && Date.now() - this.changedAt > STALL_MS) {
      warn(this.stallHint);
      this.stallHint = null;
    }
    if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${this.text}`);
    else if (this.text !== this.shown) warn(this.text);
    this.shown = this.text;
  }
}
