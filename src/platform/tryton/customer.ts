// Each order has a party and an address of its own, so what staff do to one customer reaches no other order.
import { isDeepStrictEqual } from 'node:util';
import type { Address } from '../../contract/types.js';
import type { NewOrder } from '../platform.js';
import { create, find, findOrMake, type Instant, type Rpc } from './rpc.js';

interface Party {
  customer_location: number | null;
  'addresses.': { id: number; active: boolean; create_date: Instant; write_date: Instant | null }[];
}

const FIELDS = ['customer_location', 'addresses.active', 'addresses.create_date', 'addresses.write_date'];

export const customerCode = (packageId: string) => `BO-${packageId}`;

export async function customerFor(rpc: Rpc, { packageId, address }: NewOrder) {
  const code = customerCode(packageId);
  const phone = oneLine(address.phone);
  const party = await findOrMake(
    async () => (await find<Party>(rpc, 'party.party', [['code', '=', code]], FIELDS))[0] ?? null,
    async () =>
      create(rpc, 'party.party', {
        code,
        name: oneLine(address.recipient),
        addresses: [['create', [await addressValues(rpc, address)]]],
        // Tryton rejects a `phone` that it cannot parse.
        contact_mechanisms: [['create', phone ? [{ type: 'other', name: 'Phone', value: phone }] : []]],
      }),
  );
  if (party.customer_location === null) throw new Error('Tryton has no default customer location');
  // An earlier try may have made the party, and staff may have been at it since.
  const untouched = party['addresses.'].find(
    ({ active, create_date, write_date }) => active && isDeepStrictEqual(write_date ?? create_date, create_date),
  );
  const addressId =
    untouched?.id ?? (await create(rpc, 'party.address', { party: party.id, ...(await addressValues(rpc, address)) }));
  return { id: party.id, address: addressId, location: party.customer_location };
}

async function addressValues(rpc: Rpc, address: Address): Promise<object> {
  const { recipient, line1, line2, district, city, region, postalCode, country } = address;
  const code = oneLine(country)?.toUpperCase();
  const [known] = code ? await find(rpc, 'country.country', [['code', '=', code]], ['id']) : [];
  return {
    // The label keeps this name when the party is merged into another.
    party_name: oneLine(recipient),
    street_unstructured: [line1, line2, district, region, known ? null : country].filter(Boolean).join('\n'),
    city: oneLine(city),
    postal_code: oneLine(postalCode),
    country: known?.id ?? null,
  };
}

/** Most of Tryton's fields take no tab or line break. */
function oneLine(text: string | null): string | null {
  return text?.trim().replace(/\s*[\t-\r]\s*/g, ' ') ?? null;
}
