import { LIMITS } from '../contract/limits.js';
import { BadInput, overLimit } from '../input/bad-input.js';
import { parseCommand, type Command } from '../input/command.js';
import { parseJson } from '../input/json.js';
import { BadFile } from './bad-file.js';
import { openFileOrPipe } from './bytes.js';
import { LINE_END, readText, type TextOptions } from './text.js';

export type CommandLine = { line: number; command: Command } | { line: number; message: string };

/** A JSON array, or an object that is spread over lines. */
const JSON_DOCUMENT = /^\[|^\{$/;

/**
 * The commands of a JSON Lines file, or of standard input for `-`, without empty lines.
 * Throws BadInput, before the first command, when the file as a whole cannot be read.
 */
export async function* readCommandFile(path: string, options: TextOptions = {}): AsyncGenerator<CommandLine> {
  let line = 0;
  let first = true;
  for await (const raw of splitLines(readText(await openFileOrPipe(path), options))) {
    line++;
    const text = raw.trim();
    if (text === '' && raw.length <= LIMITS.recordBytes) continue;
    if (first && JSON_DOCUMENT.test(text)) {
      const filter = text === '{' ? '.' : '.[]';
      throw new BadFile(`the file is not JSON Lines: put each command on one line, as jq -c '${filter}' does`, line);
    }
    first = false;
    yield readLine(line, raw);
  }
}

function readLine(line: number, text: string): CommandLine {
  try {
    if (Buffer.byteLength(text) > LIMITS.recordBytes) throw overLimit('the line', LIMITS.recordBytes, 'bytes');
    return { line, command: parseCommand(parseJson(text)) };
  } catch (error) {
    if (error instanceof BadInput) return { line, message: error.message };
    throw error;
  }
}

/** Unlike node:readline, keeps no more of an endless line than shows that it is too long. */
async function* splitLines(pieces: AsyncIterable<string>): AsyncGenerator<string> {
  let open = '';
  let afterReturn = false;
  for await (const piece of pieces) {
    const [rest = '', ...lines] = (afterReturn && piece.startsWith('\n') ? piece.slice(1) : piece).split(LINE_END);
    afterReturn = piece.endsWith('\r');
    if (open.length <= LIMITS.recordBytes) open += rest;
    for (const line of lines) {
      yield open;
      open = line;
    }
  }
  yield open;
}
