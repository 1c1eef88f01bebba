import type { FastifyInstance } from 'fastify';
import type { Db } from 'mongodb';
import type { Package } from '../../../processors/dispatch/package.js';
import { excerpt } from '../../input/bad-input.js';
import { findRequest } from '../../queries/request-view.js';
import { traceCopy } from '../../queries/trace.js';
import { Problem } from '../problem.js';

export function addLookUpRoutes(app: FastifyInstance, db: Db): void {
  function addLookUp(path: string, noun: string, find: (db: Db, id: string) => Promise<object | null>): void {
    app.get<{ Params: Record<string, string> }>(path, async ({ params }) => {
      const [id = ''] = Object.values(params);
      const found = await find(db, id);
      if (!found) throw new Problem(404, `unknown-${noun}`, `There is no ${noun} ${excerpt(id)}.`);
      return found;
    });
  }
  addLookUp('/v1/requests/:requestId', 'request', findRequest);
  addLookUp('/v1/copies/:sn', 'copy', traceCopy);
  addLookUp('/v1/packages/:packageId', 'package', findPackage);
}

/** It leaves out the address: a package may carry the requests of several senders. */
async function findPackage(db: Db, packageId: string) {
  const found = await db.collection<Package>('packages').findOne({ _id: packageId });
  if (!found) return null;
  const { state, since, sealedAt, warehouse, businessType, orderId, parts, shipments, lastFailure } = found;
  return {
    packageId,
    state,
    since: new Date(since).toISOString(),
    sealedAt: new Date(sealedAt).toISOString(),
    warehouse,
    businessType,
    orderId,
    parts: parts.map(({ requestId, attempt, copies }) => ({ requestId, attempt, copies })),
    shipments: shipments.map(({ trackingNumber, sns }) => ({ trackingNumber, sns })),
    lastFailure,
  };
}
