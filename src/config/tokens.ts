import { ActionNeeded } from '../errors.js';
import type { Settings } from './settings.js';

export interface Token {
  secret: string;
  /** What timelines call its holder. */
  name: string;
  mayWrite: boolean;
  /** The only source that it may act as and see. */
  source: string | null;
}

/** In order of precedence: a secret that is in both plain lists may write. */
export function tokensOf({ API_TOKEN, API_READ_TOKEN, NAMED_TOKENS }: Settings): Token[] {
  const plain = (secrets: string[], name: string, mayWrite: boolean) =>
    secrets.map((secret, index) => ({
      secret,
      name: index > 0 ? `${name}-${index + 1}` : name,
      mayWrite,
      source: null,
    }));
  const tokens: Token[] = [...plain(API_TOKEN, 'api-token', true), ...plain(API_READ_TOKEN, 'api-read-token', false)];
  for (const [name, { token: secrets, readOnly, source = null }] of Object.entries(NAMED_TOKENS)) {
    for (const secret of secrets) {
      const twin = tokens.find((other) => other.secret === secret);
      if (twin) throw new ActionNeeded(`OUTBOUND_NAMED_TOKENS: ${name} has the same token as ${twin.name}.`);
      tokens.push({ secret, name, mayWrite: !readOnly, source });
    }
  }
  return tokens;
}
