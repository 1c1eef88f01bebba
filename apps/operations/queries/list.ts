// The list of requests, for the command line, the API and the console alike.
import { z } from 'zod';
import { findRequestsIn } from '../../../processors/dispatch/index.js';
import {
  canSearchMetadata,
  pageOfRequests,
  REQUEST_STATES,
  searchRequests,
} from '../../../processors/requests/index.js';
import type { Deployment } from '../../../src/deployment.js';
import { excerpt, invalid } from '../../../src/input/bad-input.js';
import { anyFields, id, isbn, name, read, record, text } from '../../../src/input/fields.js';
import { cursorOf, moment, pageSize, toCursor } from '../../../src/input/parameters.js';
import { untilLogged } from '../../../src/mongo/logged.js';
import { readWarehouses } from '../../../src/warehouses.js';

const METADATA = 'metadata.';
/** Only those who may see addresses may search by these. */
export const PERSONAL = ['recipient', 'phone'];

const PARAMETERS = record({
  /** Several have commas between them, or repeat the parameter. */
  state: z
    .union([z.string(), z.array(z.string())])
    .transform((given) => [given].flat().flatMap((some) => some.split(',')))
    .pipe(z.array(z.enum(REQUEST_STATES)))
    .optional(),
  paused: z.enum(['true', 'false']).optional(),
  source: id.optional(),
  businessType: id.optional(),
  warehouse: name.optional(),
  since: moment.optional(),
  until: moment.optional(),
  enteredSince: moment.optional(),
  enteredUntil: moment.optional(),
  requestId: text.optional(),
  recipient: text.optional(),
  phone: text.optional(),
  isbn: isbn.optional(),
  trackingNumber: text.optional(),
  orderId: text.optional(),
  limit: pageSize(50),
  cursor: cursorOf(z.strictObject({ startedAt: z.number(), _id: z.string() })).optional(),
});

export type RequestPage = Awaited<ReturnType<typeof listRequests>>;

/** `query` has the parameters of GET /v1/requests, as text. Throws BadInput. The cursor is null on the last page. */
export async function listRequests(deployment: Pick<Deployment, 'db' | 'config'>, query: unknown) {
  const { db } = deployment;
  const given = Object.entries(read(anyFields, query, 'the query'));
  const others = Object.fromEntries(given.filter(([parameter]) => !parameter.startsWith(METADATA)));
  const parameters = read(PARAMETERS, others, 'the query');
  const { state, paused, requestId, recipient, phone, isbn, orderId, trackingNumber, limit, cursor, ...rest } =
    parameters;
  // Packages know their ids as they are spelt, at once, and also those of withdrawn orders.
  const carried = { orderId, trackingNumber };
  const ids = (orderId ?? trackingNumber) === undefined ? [] : await findRequestsIn(db, carried);
  const terms = { requestId, recipient, phone, isbn, ...(ids.length === 0 && carried) };
  const filter = {
    ...rest,
    warehouse: rest.warehouse && (await readWarehouses(deployment)).spell(rest.warehouse),
    states: state,
    paused: paused && paused === 'true',
    metadata: await readMetadata(deployment, given),
    ids: ids.length > 0 ? ids : undefined,
  };
  const { requests, next } = await (Object.values(terms).some((term) => term !== undefined)
    ? searchRequests(db, terms, filter, limit, cursor)
    : pageOfRequests(db, filter, limit, cursor));
  await untilLogged(
    db,
    requests.map(({ requestId }) => requestId),
  );
  return { requests, cursor: next && toCursor(next) };
}

async function readMetadata({ db, config }: Pick<Deployment, 'db' | 'config'>, given: [string, unknown][]) {
  let metadata;
  for (const [parameter, value] of given.filter(([parameter]) => parameter.startsWith(METADATA))) {
    const key = parameter.slice(METADATA.length);
    const refusal = (why: string) => invalid(`metadata key ${excerpt(key)}`, `cannot be searched: ${why}`);
    if (key !== config.searchKey)
      throw refusal(`OUTBOUND_SEARCH_KEY is ${config.searchKey === null ? 'not set' : excerpt(config.searchKey)}`);
    if (!(await canSearchMetadata(db, key))) throw refusal('it has no index yet. Run `outbound setup`.');
    metadata = { key, value: read(text, value, parameter) };
  }
  return metadata;
}
