// Freezes the schemas as those of package.json's version, in schemas/released/. Run it at each release.
import { cpSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { parse } from 'yaml';

const root = new URL('../', import.meta.url);
const read = (path) => readFileSync(new URL(path, root), 'utf8');
const path = `schemas/released/${JSON.parse(read('package.json')).version}/`;
const folder = new URL(path, root);

rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });
for (const { schema } of Object.values(parse(read('topics.yaml')).topics)) {
  if (schema) cpSync(new URL(`schemas/${schema}`, root), new URL(schema, folder));
}
console.log(`Froze the schemas in ${path}`);
