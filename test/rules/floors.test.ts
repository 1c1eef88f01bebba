import { expect } from 'chai';
import { ESLint } from 'eslint';
import tseslint from 'typescript-eslint';

const eslint = new ESLint({
  overrideConfig: tseslint.configs.disableTypeChecked,
  ruleFilter: ({ ruleId }) => ruleId.startsWith('no-restricted-') || ruleId.endsWith('/no-cycle'),
});

describe('the lint rule for imports', () => {
  for (const [filePath, target, complaint] of [
    ['src/engine/x.ts', '../../processors/requests/index.js', 'never up'],
    ['src/x.ts', '../apps/cli/output.js', 'never up'],
    ['processors/packing/x.ts', '../../apps/cli/output.js', 'never up'],
    ['processors/packing/x.ts', '../requests/index.js', 'messages alone'],
    ['processors/packing/rules/x.ts', '../../requests/index.js', 'messages alone'],
    ['processors/requests/rules/x.ts', '../queries.js', 'pure'],
    ['apps/http/x.ts', '../../processors/requests/request.js', 'door'],
    ['apps/worker/x.ts', '../../local/simulator/simulator.js', 'never up'],
    ['apps/http/x.ts', '../../processors/requests/index.js', null],
    ['processors/requests/rules/x.ts', '../../../src/digest.js', null],
  ]) {
    it(`${complaint ? 'refuses' : 'allows'} ${target} in ${filePath}`, async () => {
      const [{ messages }] = await eslint.lintText(`import '${target}';\nawait import('${target}');`, { filePath });
      expect(messages).to.have.length(complaint ? 2 : 0);
      for (const { message } of messages) expect(message).to.include(complaint);
    });
  }

  it('refuses a circle', async () => {
    const filePath = 'processors/requests/rules/acquisition.ts';
    const [{ messages }] = await eslint.lintText("export { beginEnding } from './ending.js';", { filePath });
    expect(messages.map(({ ruleId }) => ruleId)).to.deep.equal(['import-x/no-cycle']);
  });
});
