import { readPackageFile } from '../../src/package-files.js';

/** The js, sh and python blocks of a page. A text block right after one is its output, in which "…" stands for anything. */
export function examplesOf(path: string) {
  const blocks = readPackageFile(path).matchAll(/^```(js|sh|python)\n([^]*?)^```\n(?:\n```text\n([^]*?)\n```)?/gm);
  return Array.from(blocks, ([, language, code, output]) => ({ language, code, output: output && patternOf(output) }));
}

function patternOf(output: string): RegExp {
  return new RegExp(`^${output.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&').replaceAll('…', '.*')}\\n?$`);
}
