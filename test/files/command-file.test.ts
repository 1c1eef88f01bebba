import { execFileSync } from 'node:child_process';
import { expect } from 'chai';
import iconv from 'iconv-lite';
import { readCommandFile } from '../../src/files/command-file.js';
import { parseCommand } from '../../src/input/command.js';
import { collect, rejection, reserve, useFiles } from './support.js';

const VALUES = [
  reserve({ address: { recipient: '张伟', line1: '国权路579号' } }),
  { command: 'cancel', requestId: 'r1', attempt: 1 },
];
const [RESERVE, CANCEL] = VALUES.map((value) => JSON.stringify(value));
const CLEAN = `${RESERVE}\n\n${CANCEL}\n`;
const LINES = [
  { line: 1, command: parseCommand(VALUES[0]) },
  { line: 3, command: parseCommand(VALUES[1]) },
];

describe('a command file', () => {
  const save = useFiles();
  const read = (content) => collect(readCommandFile(save(content)));

  for (const [kind, content] of Object.entries({
    'no quirks': CLEAN,
    'Windows line ends': CLEAN.replaceAll('\n', '\r\n'),
    'old Mac line ends and a line of spaces': `${RESERVE}\r \t\r${CANCEL}`,
    'a line end that two chunks share': `${RESERVE}\r\n${' '.repeat(65_533 - Buffer.byteLength(RESERVE))}\r\n${CANCEL}`,
    'the byte order marks of two joined files': `\uFEFF${RESERVE}\n\n\uFEFF${CANCEL}`,
    'UTF-16': iconv.encode(`\uFEFF${CLEAN}`, 'utf-16le'),
  })) {
    it(`reads the same with ${kind}`, async () => expect(await read(content)).to.eql(LINES));
  }

  it('is refused in an encoding that is not named', async () =>
    expect(await rejection(read(iconv.encode(CLEAN, 'gbk')))).to.match(/^row 1 .* --encoding$/));

  it('names each bad line and goes on', async () => {
    const lines = await read(['oops', '{"requestId":7}', ' '.repeat(2_000_000) + CANCEL, CANCEL].join('\n'));
    expect(lines).to.eql([
      { line: 1, message: 'the record is not valid JSON' },
      { line: 2, message: 'requestId must be text, not a number' },
      { line: 3, message: 'the line has more than 1000000 bytes' },
      { line: 4, command: LINES[1].command },
    ]);
  });

  it('says how to turn a JSON document into lines', async () => {
    expect(await rejection(read(JSON.stringify(VALUES)))).to.include("jq -c '.[]'");
    expect(await rejection(read(JSON.stringify(VALUES[0], null, 2)))).to.include("jq -c '.'");
  });

  it('reads standard input', () => {
    const script = `
      const { readCommandFile } = await import(process.argv[1]);
      for await (const line of readCommandFile('-', { encoding: 'gbk' })) console.log(JSON.stringify(line));`;
    const module = new URL('../../src/files/command-file.ts', import.meta.url).href;
    const output = execFileSync(process.execPath, ['--import=tsx', '--input-type=module', '-e', script, module], {
      input: iconv.encode(CLEAN, 'gbk'),
    });
    expect(
      String(output)
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    ).to.eql(LINES);
  });
});
