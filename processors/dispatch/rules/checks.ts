// A movement that touches an order waits until the order has been queried, since the order's word comes first.
import type { CheckOrder, CopyNews } from '../../../src/contract/types.js';
import type { Outgoing } from '../../../src/engine/processor.js';
import { routeOf, type Routes } from '../../../src/platform/routes.js';
import type { PackageContext } from './context.js';
import { reported } from './feed.js';
import { sharesOf } from './shipments.js';

/** For movements that name no shipment of ours. */
export function withoutOrder(movements: CopyNews[], isChecked: boolean): Outgoing[] {
  return movements.map((news) => reported({ ...news, packageId: null }, isChecked));
}

export function onCheckOrder(context: PackageContext, { movements: given }: CheckOrder, routes: Routes): void {
  const { parcel, out } = context;
  const own = routeOf(routes, parcel)?.name;
  // A buyer may send a copy back to another platform's warehouse.
  const counts = ({ platform, type }: CopyNews) => parcel.calls > 0 && (platform === own || type === 'returned');
  out.push(
    ...withoutOrder(
      given.filter((it) => !counts(it)),
      true,
    ),
  );
  const movements = given.filter(counts);
  const left = new Set(parcel.shipments.flatMap(({ sns }) => sns));
  passOn(
    context,
    movements.filter(({ sn }) => left.has(sn)),
  );
  const others = movements.filter(({ sn }) => !left.has(sn));
  if (others.length === 0) return;
  parcel.unchecked = [...(parcel.unchecked ?? []), { after: parcel.calls, movements: others }];
}

/** Lets go of the movements that came before this call began. */
export function endChecks(context: PackageContext, call: number): void {
  const { unchecked = [] } = context.parcel;
  if (unchecked.length === 0) return;
  context.parcel.unchecked = unchecked.filter(({ after }) => after >= call);
  passOn(
    context,
    unchecked.flatMap(({ after, movements }) => (after < call ? movements : [])),
  );
}

function passOn({ parcel, out }: PackageContext, movements: CopyNews[]): void {
  const left = new Set(parcel.shipments.flatMap(({ sns }) => sns));
  const shares = sharesOf(parcel);
  for (const news of movements) {
    const isNamed = news.packageId === parcel._id;
    const leftFor = parcel.parts[shares.get(news.sn)?.part ?? -1]?.requestId ?? null;
    if (!left.has(news.sn)) out.push(...withoutOrder([news], true));
    // Its request reports our own shipment.
    else if (!isNamed || news.type !== 'shipped') out.push(reported(news, true, leftFor));
  }
}
