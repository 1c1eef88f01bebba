import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { extname } from 'node:path';
import type { FastifyInstance } from 'fastify';
import { listPackageFolder, readPackageFile } from '../../../src/package-files.js';

const FOLDER = 'apps/console';
const BUILT = `dist/${FOLDER}`;
const TYPES: Record<string, string> = { '.css': 'text/css', '.js': 'text/javascript', '.svg': 'image/svg+xml' };
/** The page's import map names them. The ES module of each is served as it is installed. */
const LIBRARIES = ['preact', 'preact/hooks', 'preact/jsx-runtime'];

/** The browser loads nothing from elsewhere, and refuses to turn any string into markup. */
function policyFor(page: string): string {
  const [, importMap = ''] = /<script type="importmap">(.*?)<\/script>/s.exec(page.replaceAll('\r', '')) ?? [];
  return [
    "default-src 'none'",
    `script-src 'self' 'sha256-${createHash('sha256').update(importMap).digest('base64')}'`,
    ...['style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; ');
}

/** Each file has a route of its own, so no path from a caller reaches the file system. */
export function addConsoleFiles(app: FastifyInstance): void {
  const page = readPackageFile(`${FOLDER}/index.html`);
  function serve(route: string, type: string, body: string): void {
    const headers = {
      'content-type': `${type}; charset=utf-8`,
      'content-security-policy': policyFor(page),
      'x-content-type-options': 'nosniff',
      'referrer-policy': 'no-referrer',
      'cache-control': 'no-cache',
    };
    app.get(route, (_request, reply) => reply.headers(headers).send(body));
  }
  serve('/', 'text/html', page);
  for (const folder of [FOLDER, BUILT]) {
    for (const name of listPackageFolder(folder)) {
      const type = TYPES[extname(name)];
      if (type) serve(`/console/${name}`, type, readPackageFile(`${folder}/${name}`));
    }
  }
  for (const name of LIBRARIES) {
    const module = createRequire(import.meta.url)
      .resolve(name)
      .replace(/\.js$/, '.mjs');
    serve(`/console/lib/${name}`, 'text/javascript', readFileSync(module, 'utf8'));
  }
}
