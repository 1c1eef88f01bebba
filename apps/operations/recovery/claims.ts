import { randomUUID } from 'node:crypto';
import { findCopies, findHoldings, type Copy, type Hold } from '../../../processors/matching/index.js';
import { copiesByIsbn, RESTORED, type Request } from '../../../processors/requests/index.js';
import { groupBy, required } from '../../../src/collections.js';
import type { Match, StockOperation } from '../../../src/contract/types.js';
import { keyOf } from '../../../src/kafka/apply-stock.js';
import type { OrderItem, PlatformOrder } from '../../../src/platform/platform.js';
import type { Offline } from '../procedures/offline.js';
import type { Evidence } from './evidence.js';
import { displace } from './requests.js';

export type Claim = OrderItem & { request: Request; warehouse: string };

/** Each round removes at least one obstacle from every copy, such as the next backorder in a queue of 5,000. */
const MOST_ROUNDS = 10_000;

/** Makes requests hold the very copies that their orders name, by the rules of matching. */
export class Claims {
  /** The requests that had to give copies up. */
  readonly displaced = new Set<string>();
  /** The SNs that needed an operation which stock.received does not have. */
  readonly corrected = new Set<string>();
  private readonly unapplied: Map<string, StockOperation[]>;

  constructor(
    private readonly offline: Offline,
    private readonly evidence: Evidence,
  ) {
    const changes = evidence.operations.filter(({ operation }) => operation !== 'receive');
    this.unapplied = groupBy(changes, ({ sn }) => sn);
  }

  /** Receiving depends on no order, so it comes before them. */
  receiveCopies(): Promise<void> {
    return this.apply(this.evidence.operations.filter(({ operation }) => operation === 'receive'));
  }

  /** Before any command is replayed, so that none takes a copy that was written off. */
  applyTheRest(): Promise<void> {
    return this.apply([...this.unapplied.values()].flat());
  }

  /** A substitute that the database has as gone, or elsewhere, was put on the shelf by an operation since the backup. */
  async bringBack(orders: PlatformOrder[]): Promise<void> {
    const named = new Set(orders.flatMap(({ items }) => items.map(({ sn }) => sn)));
    const sns = orders.flatMap(({ shipments }) => shipments.flatMap(({ sns }) => sns.filter((sn) => !named.has(sn))));
    const holdings = await findHoldings(this.offline.site.db, sns);
    const before = sns.flatMap((sn) => {
      const operations = this.unapplied.get(sn) ?? [];
      // A restock of a copy that has not shipped yet came after this departure.
      const after = operations.findIndex(
        ({ operation }, index) => operation === 'restock' && (index > 0 || holdings.get(sn)?.copy.status !== 'shipped'),
      );
      return operations.splice(0, after < 0 ? operations.length : after);
    });
    await this.apply(before);
  }

  async claim(claims: Claim[]): Promise<void> {
    for (let rounds = 0, open = claims; open.length > 0; rounds++) {
      if (rounds === MOST_ROUNDS) throw new Error(`Cannot give ${open[0]?.sn} to request ${open[0]?.requestId}.`);
      open = await this.round(open);
    }
  }

  /** Returns the claims that were not met when it began. */
  private async round(claims: Claim[]): Promise<Claim[]> {
    const { db } = this.offline.site;
    const sns = claims.map(({ sn }) => sn);
    const [copies, holdings] = await Promise.all([findCopies(db, sns), findHoldings(db, sns)]);

    const free: Claim[] = [];
    const operations: StockOperation[] = [];
    const holders = new Set<string>();
    const contested = new Set<string>();
    const open = claims.filter((claim) => {
      const { sn, requestId, attempt, request } = claim;
      const copy = copies.get(sn);
      const { hold, copy: held } = holdings.get(sn) ?? {};
      const status = held?.status;
      if (hold?.requestId === requestId && hold.attempt === attempt) return false;
      if (copy && copy.isbn !== claim.isbn) throw new Error(`An order has ${sn} under another ISBN than ${copy.isbn}.`);
      const isInPool = copy?.warehouse === claim.warehouse && copy.condition === request.terms.condition;
      const [next] = this.unapplied.get(sn) ?? [];
      // Once the copy is claimed, matching would refuse it.
      const isEditDue = next !== undefined && this.evidence.edits.has(keyOf(next));
      if (hold && status === 'held') {
        holders.add(hold.requestId);
        contested.add(sn);
      } else if (isInPool && !hold && !copy.writtenOff && !isEditDue) {
        free.push(claim);
      } else {
        operations.push((copy && this.unapplied.get(sn)?.shift()) ?? this.correction(claim, copy, hold, status));
      }
      return true;
    });

    await this.offline.deliver('matching', this.matchesFor(free));
    await this.apply(operations);
    await displace(this.offline, this.evidence, holders, contested);
    for (const holder of holders) this.displaced.add(holder);
    return open;
  }

  /** The order proves that the copy was on sale in its request's pool. This is the next step towards that. */
  private correction({ sn, isbn, request, warehouse }: Claim, copy: Copy | undefined, hold?: Hold, status?: string) {
    this.corrected.add(sn);
    const isOut = status === 'quarantined' || copy?.writtenOff;
    const operation = !copy ? 'receive' : status === 'shipped' ? 'restock' : isOut ? 'restore' : 'write-off';
    const { condition } = request.terms;
    return {
      kind: 'StockOperation',
      operation,
      operationId: `${RESTORED}-${randomUUID()}`,
      sn,
      isbn,
      ...(operation === 'write-off' ? { warehouse: null, condition: null } : { warehouse, condition }),
      grade: null,
      receivedAt: null,
      supplier: null,
      recordVersion: null,
      requestId: operation === 'restock' ? required(hold, 'hold').requestId : null,
      reason: RESTORED,
    } as const;
  }

  private matchesFor(claims: Claim[]) {
    const groups = groupBy(claims, ({ requestId, isbn }) => `${this.offline.partitionOf(isbn)}/${requestId}`);
    return Array.from(groups.values(), (group) => {
      const { isbn, requestId, attempt, request } = required(group[0], 'claim');
      const { fill, businessType, source, warehouse, condition } = request.terms;
      const lines = copiesByIsbn(group).map((line) => ({ ...line, quantity: line.sns.length, grades: [] }));
      // After the first round, matching looks for a hold that the attempt has already.
      const attemptRef = { requestId, attempt, round: 2, startedAt: request.startedAt };
      const terms = {
        fill,
        businessType,
        source,
        warehouse,
        condition,
        supplier: null,
        survey: false,
        tentative: false,
        upTo: null,
      };
      const places = [...new Set(group.map((claim) => claim.warehouse))];
      const warehouses = places.every((place) => place === warehouse) ? [] : places;
      const message: Match = { kind: 'Match', ...attemptRef, ...terms, warehouses, lines };
      return { key: isbn, message };
    });
  }

  private apply(operations: StockOperation[]): Promise<void> {
    return this.offline.deliver(
      'matching',
      operations.map((message) => ({ key: message.isbn, message })),
    );
  }
}
