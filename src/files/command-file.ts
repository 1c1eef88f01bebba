import { LIMITS } from '../contract/limits.js';
import { BadInput, overLimit } from '../input/bad-input.js';
import { parseCommand, type Command } from '../input/command.js';
import { parseJson } from '../input/json.js';
import { BadFile } from './bad-file.js';
import { openFile } from './bytes.js';
import type { FileOptions } from './options.js';
import { openText, splitLines } from './text.js';

export type CommandLine = { line: number; command: Command } | { line: number; message: string };

/** A JSON array, or an object that is spread over lines. */
const JSON_DOCUMENT = /^\[|^\{$/;

/** The commands of a JSON Lines file, or of standard input for `-`. A fault of the whole file throws before any. */
export async function* readCommandFile(path: string, options: FileOptions = {}): AsyncGenerator<CommandLine> {
  let line = 0;
  let first = true;
  const text = await openText(await openFile(path, { takesPipe: true }), options);
  for await (const lines of splitLines(text())) {
    for (const raw of lines) {
      line++;
      const json = raw.trim();
      if (json === '' && raw.length <= LIMITS.recordBytes) continue;
      if (first && JSON_DOCUMENT.test(json)) {
        const filter = json === '{' ? '.' : '.[]';
        throw new BadFile(`the file is not JSON Lines: put each command on one line, as jq -c '${filter}' does`, line);
      }
      first = false;
      try {
        if (Buffer.byteLength(raw) > LIMITS.recordBytes) throw overLimit('the line', LIMITS.recordBytes, 'bytes');
        yield { line, command: parseCommand(parseJson(raw), options) };
      } catch (error) {
        if (!(error instanceof BadInput)) throw error;
        yield { line, message: error.message };
      }
    }
  }
}
