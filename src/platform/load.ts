// Turns the platform settings into a platform, for every command that needs one.
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { PlatformChoice } from '../config/platforms.js';
import { within } from '../deadline.js';
import { ActionNeeded, messageOf } from '../errors.js';
import { causeOf } from './answers.js';
import { guard, type Unchecked } from './guard.js';
import { httpAdapter } from './http-platform.js';
import type { Platform, PlatformSettings } from './platform.js';
import { trytonAdapter } from './tryton/adapter.js';

interface AdapterModule {
  default: (settings: PlatformSettings) => Unchecked | Promise<Unchecked>;
  webhooks?: unknown;
}

const BUILT_IN = new Map<string, AdapterModule>([
  ['http', { default: httpAdapter, webhooks: true }],
  ['tryton', { default: trytonAdapter }],
]);
const METHODS = ['create', 'cancel', 'query', 'ordersSince'] as const;

/** Whether the platform sends callbacks. Without them, dispatch learns everything by polling. */
export async function hasWebhooks({ adapter }: PlatformChoice): Promise<boolean> {
  return (await importAdapter(adapter)).webhooks === true;
}

export async function loadPlatform(choice: PlatformChoice): Promise<Required<Platform>> {
  const { warehouses, adapter, url, token, timeoutMs, options, shopEans } = choice;
  const setting = warehouses.length > 0 ? `OUTBOUND_PLATFORMS.${warehouses[0]}.url` : 'OUTBOUND_PLATFORM_URL';
  if (url === null && BUILT_IN.has(adapter)) throw new ActionNeeded(`Set ${setting}.`);
  const { default: connect } = await importAdapter(adapter);
  const platform = await within(timeoutMs, async () => connect({ url, token, timeoutMs, options, shopEans })).catch(
    (error: unknown) => {
      const cause = causeOf(messageOf(error), token ? [token] : []);
      throw new ActionNeeded(`The platform adapter ${adapter} did not start: ${cause}`, { cause: error });
    },
  );
  const missing = METHODS.filter((method) => typeof (platform as Partial<Unchecked> | null)?.[method] !== 'function');
  if (missing.length > 0) throw new ActionNeeded(`The platform from ${adapter} lacks ${missing.join(', ')}.`);
  return guard(platform, { token, timeoutMs });
}

/** Those that are set, by name. */
export async function loadPlatforms(choices: readonly PlatformChoice[]): Promise<Map<string, Required<Platform>>> {
  const loading = choices
    .filter(({ address }) => address)
    .map(async (it) => [it.name, await loadPlatform(it)] as const);
  return new Map(await Promise.all(loading));
}

async function importAdapter(name: string): Promise<AdapterModule> {
  const specifier = /^\.{0,2}\//.test(name) ? pathToFileURL(resolve(name)).href : name;
  const loaded =
    BUILT_IN.get(name) ??
    (await (import(specifier) as Promise<Partial<AdapterModule>>).catch((error: unknown) => {
      const choices = `${[...BUILT_IN.keys()].join(', ')}, a package, or a path that begins with ./ or /`;
      throw new ActionNeeded(`OUTBOUND_PLATFORM must be ${choices}. Loading ${name} failed: ${messageOf(error)}`, {
        cause: error,
      });
    }));
  if (typeof loaded.default !== 'function') {
    throw new ActionNeeded(`The default export of ${name} must be a function that returns a platform.`);
  }
  return loaded as AdapterModule;
}
