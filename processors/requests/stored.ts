// A request as MongoDB has it: the few fields that queries name, and all the others as one text.
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import { awaitedBy, type Request, type Terms } from './request.js';

type Queried = '_id' | 'partition' | 'dueAt' | 'state' | 'since' | 'startedAt' | 'version' | 'paused' | 'erasedAt';

/** Even at three bytes a character, a shorter body fits in a document. */
const LONG_BODY = 5_000_000;
/** A long body is mostly SNs that it lists several times, and these settings find the repeats. */
const PACKING = { params: { [constants.BROTLI_PARAM_QUALITY]: 4, [constants.BROTLI_PARAM_LGWIN]: 24 } };

export interface StoredRequest extends Pick<Request, Queried> {
  /** Copies of those that the list filters by. */
  terms: Pick<Terms, 'source' | 'businessType' | 'warehouse'> &
    Partial<Pick<Terms, 'warehouses' | 'metadata'>> & {
      /** Several warehouses, with line breaks between: an index can sort by text, and not by a list. */
      among?: string;
    };
  /** A cancel waits for an attempt that has not started. */
  hasEarlyCancel?: true;
  /** The obstacles that it waits for a person to clear. */
  awaits?: string[];
  /** JSON, which costs Node and MongoDB far less than a tree of BSON does. */
  body: string;
  /** The body is compressed, in base 64. */
  isPacked?: true;
}

export function toStored(request: Request): StoredRequest {
  const { _id, partition, dueAt, state, since, startedAt, version, paused, erasedAt, ...rest } = request;
  const { source, businessType, warehouse, warehouses, metadata } = rest.terms;
  const terms: StoredRequest['terms'] = { source, businessType, warehouse: warehouses[0] ?? warehouse };
  if (warehouses.length > 1) Object.assign(terms, { warehouses, among: warehouses.join('\n') });
  if (metadata.length > 0) terms.metadata = metadata;
  const body = JSON.stringify(rest);
  const stored: StoredRequest = {
    _id,
    partition,
    dueAt,
    state,
    since,
    startedAt,
    version,
    paused,
    erasedAt,
    terms,
    body,
  };
  if (body.length > LONG_BODY)
    Object.assign(stored, { isPacked: true, body: brotliCompressSync(body, PACKING).toString('base64') });
  if (!rest.change && rest.intents.some(({ command }) => command.kind === 'Cancel')) stored.hasEarlyCancel = true;
  const awaits = awaitedBy(request);
  if (awaits.length > 0) stored.awaits = awaits;
  return stored;
}

export function fromStored({ body, isPacked, terms, hasEarlyCancel, awaits, ...fields }: StoredRequest): Request {
  const text = isPacked ? brotliDecompressSync(Buffer.from(body, 'base64')).toString() : body;
  return Object.assign(fields, JSON.parse(text) as Omit<Request, Queried>);
}
