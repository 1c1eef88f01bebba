// Takes one safeguard at a time out of a copy of the source, and expects the promise checks to notice.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'chai';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const SOURCES = ['apps', 'src', 'processors', 'local', 'test/simulation', 'test/support', 'schemas'];
const DATABASE = 'test/simulation/ports/database.ts';

/** Each cut names a file and the code to remove or replace in it, which must be there exactly once. */
const SAFEGUARDS = [
  {
    name: 'the fence',
    promise: 'promise [135]',
    cuts: [[DATABASE, /if \(this\.versionOf\(checkpoint\._id\) !== checkpoint\.version - 1\) throw .*/g]],
  },
  {
    name: 'the catching up of an unsaved book',
    promise: 'promise 1',
    cuts: [['processors/matching/loader.ts', /for \(const book of behind\) book\.catchUp.*/g]],
  },
  {
    name: 'the claims',
    promise: 'promise 8',
    cuts: [['processors/matching/rules/reserving.ts', /else if \(isContended\) shortage\.reason = 'contended';/g]],
  },
  {
    name: 'the attempt check',
    promise: 'promise 6',
    cuts: [
      ['processors/requests/rules/judgement.ts', /if \(meant < attempt\) \{\n[^]*?\n {2}\}/g],
      ['processors/requests/rules/decide.ts', /if \(message\.attempt !== request\.attempt\) return;/g],
    ],
  },
  {
    name: 'the exchange',
    promise: 'promise 9',
    cuts: [['processors/matching/rules/settling.ts', /left\.size > 0 \? exchange\(.*\) : /g]],
  },
  {
    name: 'making good',
    promise: 'promise 10',
    cuts: [['processors/requests/rules/setbacks.ts', /matchAgain\(context, lost\);/g]],
  },
  {
    name: "the feed's sequences",
    promise: '(promise 9|our stock agrees)',
    cuts: [['processors/matching/rules/words.ts', / && sequence > word\.sequence/g]],
  },
  {
    name: 'the wait for the changelog',
    promise: '(promise|a restore)',
    cuts: [['src/engine/publisher.ts', /await (this\.persist\('log its steps'.*);/g, '$1.catch(() => {});']],
  },
  {
    name: 'the repeat filter',
    promise: 'promise [135]',
    cuts: [
      ['src/engine/intake.ts', /if \(number <= last\) return false;\s+if \(number > last \+ 1\) \{[^]*?\n {4}\}/g],
    ],
  },
];

describe('the simulation has teeth', () => {
  let copy;

  before(() => {
    copy = mkdtempSync(join(tmpdir(), 'outbound-teeth-'));
    for (const path of [...SOURCES, 'topics.yaml', 'package.json', 'tsconfig.json']) {
      cpSync(join(ROOT, path), join(copy, path), { recursive: true });
    }
    symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'), 'junction');
  });

  after(() => rmSync(copy, { recursive: true }));

  for (const { name, promise, cuts } of SAFEGUARDS) {
    it(`fails without ${name}`, () => {
      const originals = cuts.map(([file]) => [join(copy, file), readFileSync(join(copy, file), 'utf8')]);
      try {
        cuts.forEach(([file, code, replacement = ''], index) => {
          const [path, source] = originals[index];
          expect(source.match(code) ?? [], `${file} no longer has ${code} exactly once`).to.have.length(1);
          writeFileSync(path, source.replace(code, replacement));
        });
        // These seeds pass in simulation.test.ts.
        const args = ['--import', 'tsx', 'test/simulation/main.ts', '--seeds', '200', '--until', promise];
        const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd: copy, encoding: 'utf8' });
        expect(stdout, stderr).to.match(new RegExp(`^Seed \\d+ failed.*\\n {2}${promise}`));
        expect(status).to.equal(1);
      } finally {
        for (const [path, source] of originals) writeFileSync(path, source);
      }
    });
  }
});
