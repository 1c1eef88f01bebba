import type { FastifyInstance } from 'fastify';
import type { Db } from 'mongodb';
import { findPackage } from '../../../processors/dispatch/index.js';
import { findRequest } from '../../../processors/requests/index.js';
import { excerpt } from '../../../src/input/bad-input.js';
import { traceCopy } from '../../operations/queries/trace.js';
import type { Caller } from '../guard.js';
import { Problem } from '../problem.js';
import { requestSeenBy } from './callers.js';

export function addLookUpRoutes(app: FastifyInstance): void {
  function addLookUp(
    path: string,
    noun: string,
    find: (db: Db, id: string, caller: Caller) => Promise<object | null>,
  ): void {
    app.get<{ Params: Record<string, string> }>(path, async ({ params, caller, site }) => {
      const [id = ''] = Object.values(params);
      const found = await find(site.db, id, caller);
      if (!found) throw new Problem(404, `unknown-${noun}`, `There is no ${noun} ${excerpt(id)}.`);
      return found;
    });
  }
  addLookUp('/v1/requests/:requestId', 'request', async (db, id, caller) =>
    requestSeenBy(caller, await findRequest(db, id)),
  );
  addLookUp('/v1/copies/:sn', 'copy', traceCopy);
  addLookUp('/v1/packages/:packageId', 'package', findPublicPackage);
}

/** The cause of a cancel is for the console, and no part of the API's contract. */
async function findPublicPackage(db: Db, packageId: string) {
  const found = await findPackage(db, packageId);
  return found && { ...found, cancelCause: undefined };
}
