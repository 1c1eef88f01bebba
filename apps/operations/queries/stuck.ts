import { findStandings } from '../../../processors/dispatch/index.js';
import { findStuckRequests } from '../../../processors/requests/index.js';
import type { Deployment } from '../../../src/deployment.js';

/** The stuck requests, each with the last failure of the platform about its package. */
export async function findStuck(deployment: Deployment, limit: number) {
  const stuck = await findStuckRequests(deployment, limit);
  const packages = await findStandings(
    deployment.db,
    stuck.oldest.flatMap(({ packageId }) => packageId ?? []),
  );
  for (const request of stuck.oldest) {
    const failure = packages.get(request.packageId ?? '')?.lastFailure;
    if (failure) request.cause += `; the last call failed: ${failure}`;
  }
  return stuck;
}
