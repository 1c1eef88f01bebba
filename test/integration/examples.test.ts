import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { examplesOf } from '../support/examples.js';
import { kcatFolder, runProgram } from '../support/programs.js';
import { openSystem } from '../support/system.js';

// From here, the package's own name leads to its build.
const cwd = fileURLToPath(new URL('../../', import.meta.url));
const PROGRAMS = { js: [process.execPath, '--input-type=module'], sh: ['sh', '-e'], python: ['python3', '-'] };

describe('the examples of docs/integrating.md', () => {
  const examples = examplesOf('docs/integrating.md');
  let system, service, env, scratch;

  before(async () => {
    scratch = mkdtempSync(join(tmpdir(), 'outbound-examples-'));
    system = await openSystem();
    service = await system.run();
    env = { ...system.env, PATH: [process.env.PATH, await kcatFolder()].join(delimiter), NO_COLOR: '1' };
  });
  after(() => rmSync(scratch, { recursive: true }));
  after(() => system?.close());

  it('are found', () => expect(examples.map(({ language }) => language)).to.include.members(['js', 'sh', 'python']));

  for (const [index, { language, code, output }] of examples.entries()) {
    it(`example ${index + 1} prints what the page says`, async () => {
      const addresses = {
        '127.0.0.1:7400': new URL(service.url).host,
        '127.0.0.1:19092': system.config.kafka.brokers[0],
      };
      const input = code
        .replace(/127\.0\.0\.1:\d+/g, (address) => addresses[address] ?? expect.fail(`What is ${address}?`))
        .replace('-t stock.received', `-t ${system.gateway.names.stock}`);
      expect(await runProgram(PROGRAMS[language], { cwd: language === 'js' ? cwd : scratch, env, input })).to.match(
        output,
      );
    });
  }
});
