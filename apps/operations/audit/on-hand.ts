// The copies that are on sale, against what their platform has.
import type { Copy } from '../../../processors/matching/index.js';
import { titleOf } from '../../../src/platform/routes.js';
import { withComparison, type StockSource } from '../platform-stock.js';
import type { Audit } from './context.js';
import { isFree } from './copies.js';
import { copyFactsOf } from './copy-facts.js';

export async function checkOnHand(audit: Audit, name: string, platform: StockSource): Promise<void> {
  const { deployment, findings, traffic } = audit;
  const note = () =>
    findings.notes.add(`Some copies that ${titleOf(name)} lists cannot be read: run \`outbound platform sync\`.`);
  await withComparison(deployment, name, platform, note, async ({ differences }) => {
    for await (const batch of differences()) {
      const doubted = batch.filter(
        ({ status, kind, operation, seen }) =>
          status === 'available' && (kind !== 'other-condition' || operation) && (seen ?? operation),
      );
      if (doubted.length === 0) continue;
      // Movements that the feed had read may still be on their way.
      for (const receiver of ['dispatch', 'requests', 'matching'] as const) await traffic.untilDelivered(receiver);
      const onSale = new Map<string, Copy | null>();
      const sns = doubted.map(({ sn }) => sn);
      for await (const facts of copyFactsOf(deployment.db, sns))
        for (const { sn, copy } of facts.filter(isFree)) onSale.set(sn, copy);
      for (const { sn, warehouse, seen } of doubted) {
        const copy = onSale.get(sn);
        const isAsSeen = copy?.isbn === seen?.isbn && warehouse === seen?.warehouse && copy?.condition === 'defective';
        if (copy?.warehouse !== warehouse || isAsSeen) continue;
        const there = seen
          ? `has it in ${seen.warehouse}, as a ${seen.condition ?? 'plain'} copy of ${seen.isbn}`
          : 'does not have it';
        const detail = `It is on sale in ${warehouse}, and ${titleOf(name)} ${there}.`;
        findings.add({ kind: 'not-on-hand', subject: sn, detail });
      }
    }
  });
}
