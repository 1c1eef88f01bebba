import type { FastifyInstance } from 'fastify';
import { readPackageFile } from '../../../src/package-files.js';

const TYPES = { html: 'text/html', css: 'text/css', js: 'text/javascript', svg: 'image/svg+xml' };
const STYLES = ['base', 'details', 'page'];
const SCRIPTS = ['main', 'api', 'attention', 'chart', 'dom', 'overview', 'results', 'timeline'];

/** The browser loads nothing from elsewhere, and refuses to turn any string into markup. */
const POLICY = [
  "default-src 'none'",
  ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

/** Each file has a route of its own, so no path from a caller reaches the file system. */
export function addConsoleFiles(app: FastifyInstance): void {
  function serve(name: string, extension: keyof typeof TYPES, route = `/console/${name}.${extension}`): void {
    const body = readPackageFile(`apps/console/${name}.${extension}`);
    const headers = {
      'content-type': `${TYPES[extension]}; charset=utf-8`,
      'content-security-policy': POLICY,
      'x-content-type-options': 'nosniff',
      'referrer-policy': 'no-referrer',
      'cache-control': 'no-cache',
    };
    app.get(route, (_request, reply) => reply.headers(headers).send(body));
  }
  serve('index', 'html', '/');
  serve('icon', 'svg');
  for (const name of STYLES) serve(name, 'css');
  for (const name of SCRIPTS) serve(name, 'js');
}
