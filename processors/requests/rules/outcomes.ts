// The permanent record of an attempt that has ended.
import type { OutcomeRow } from '../../../src/contract/types.js';
import { hasShipped, type Request } from '../request.js';
import { leadOf, withoutCancelled } from './copies.js';

export function outcomesOf(request: Request, nextNumber: () => number): OutcomeRow[] {
  const { _id: requestId, attempt, state, terms, announcement, startedAt, since } = request;
  // Its reason would blame a book that was there.
  const otherwise = state === 'rejected' ? 'other-line-short' : (announcement?.reason ?? 'out-of-stock');
  const kept = withoutCancelled(request);
  return request.lines.map((line, index) => {
    const { isbn, grades = [], quantity: requested, shortage } = line;
    const shipped = hasShipped(state) ? kept(line.sns).length : 0;
    // Copies that a rival might have given back were not found lacking.
    const lack = shipped < requested && shortage?.reason !== 'contended' ? shortage : null;
    return {
      outcomeId: `${requestId}/${attempt}/${index + 1}`,
      sequence: nextNumber(),
      requestId,
      attempt,
      line: index + 1,
      isbn,
      grades,
      requested,
      shipped,
      state,
      reason: shipped < requested ? (lack?.reason ?? otherwise) : null,
      missing: Math.min(lack?.missing ?? 0, requested - shipped),
      warehouse: leadOf([line], terms),
      source: terms.source,
      businessType: terms.businessType,
      startedAt,
      reservedAt: request.reservedAt,
      confirmedAt: terms.autoConfirm ? startedAt : request.confirmedAt,
      endedAt: since,
    };
  });
}
