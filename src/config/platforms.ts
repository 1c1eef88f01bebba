import { isDeepStrictEqual } from 'node:util';
import { digestOf } from '../digest.js';
import { ActionNeeded } from '../errors.js';
import type { PlatformSettings } from '../platform/platform.js';
import { DEFAULT_PLATFORM, type Route, type Routes } from '../platform/routes.js';
import { foldName } from '../warehouses.js';
import type { Settings } from './settings.js';

export interface PlatformChoice extends PlatformSettings, Route {
  /** A built-in name, or a module's path or package name. */
  adapter: string;
  /** Those that it signs its callbacks with. */
  secrets: string[];
}

/** Warehouses with the same settings share a platform, which is named after the first. None inherits a secret. */
export function platformsOf(settings: Settings): Routes<PlatformChoice> {
  const usual = {
    adapter: settings.PLATFORM,
    url: settings.PLATFORM_URL,
    token: settings.PLATFORM_TOKEN,
    options: settings.PLATFORM_OPTIONS,
    webhookSecret: settings.WEBHOOK_SECRET,
  };
  const choiceOf = (name: string, { adapter, url, token, options, webhookSecret }: Settings['PLATFORMS'][string]) => ({
    name,
    address: adapter === 'http' && !url ? null : digestOf([adapter, url]),
    warehouses: [] as string[],
    adapter,
    url: url ?? null,
    token: token ?? null,
    options,
    secrets: webhookSecret,
    timeoutMs: settings.PLATFORM_TIMEOUT,
    shopEans: settings.SHOP_EANS,
  });
  const all: [PlatformChoice, ...PlatformChoice[]] = [choiceOf(DEFAULT_PLATFORM, usual)];
  const taken = new Set([DEFAULT_PLATFORM]);
  for (const [warehouse, given] of Object.entries(settings.PLATFORMS)) {
    const wrong = (cause: string) => new ActionNeeded(`OUTBOUND_PLATFORMS.${warehouse}: ${cause}`);
    const own = choiceOf(warehouse, given);
    if (taken.has(foldName(warehouse))) throw wrong('another platform has this name');
    if (own.address === null) throw wrong('must have a url');
    taken.add(foldName(warehouse));
    const identityOf = ({ address, token, options }: PlatformChoice) => [address, token, options];
    const same = all.find((other) => isDeepStrictEqual(identityOf(other), identityOf(own)));
    if (all.some((other) => other !== same && other.secrets.some((secret) => own.secrets.includes(secret))))
      throw wrong('must have a webhookSecret of its own, or its callbacks could pass for those of another');
    if (same) same.secrets = [...new Set([...same.secrets, ...own.secrets])];
    else all.push(own);
    if (same !== all[0]) (same ?? own).warehouses.push(warehouse);
  }
  return all;
}
