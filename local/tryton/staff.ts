// What people do in Tryton's own client: set the company up, take books in, pick and ship.
import { randomBytes } from 'node:crypto';
import { required } from '../../src/collections.js';
import { connectTryton, create, decimal, find, type Rpc } from '../../src/platform/tryton/rpc.js';
import { SHIPMENT } from '../../src/platform/tryton/shipments.js';
import type { TrytonServer } from './server.js';

const PATIENCE_MS = 120_000;
export const CARRIER = 'Example Post';
/** The code of the location for defective copies. */
export const DEFECTIVE = 'DMG';

/** A shipment's id, or the id of a package that has one shipment. */
type Which = number | string;

export interface Known {
  company: number;
  currency: number;
  carrier: number;
  unit: number;
  supplier: number;
  warehouse: number;
  input: number;
  storage: number;
  defective: number;
}

export class Staff {
  private readonly products = new Map<string, Promise<number>>();

  private constructor(
    readonly rpc: Rpc,
    /** The login for the adapter: a user of the group Stock, and no administrator. */
    readonly token: string,
    readonly known: Known,
  ) {}

  /** Sets up an empty database: a company, a carrier, the warehouse `main` and the adapter's user. */
  static async hire({ url, adminPassword }: TrytonServer): Promise<Staff> {
    const connect = () => connectTryton({ url, token: `admin:${adminPassword}`, timeoutMs: PATIENCE_MS });
    let rpc = connect();
    const idOf = async (model: string, field: string, value: string) =>
      required((await find(rpc, model, [[field, '=', value]], ['id']))[0], `${model} ${value}`).id;
    const party = (name: string) => create(rpc, 'party.party', { name });

    const currency = await create(rpc, 'currency.currency', { name: 'Euro', code: 'EUR' });
    const company = await create(rpc, 'company.company', { party: await party('Example Books'), currency });
    const employment = { companies: [['add', [company]]], company };
    await rpc('res.user.write', [[await idOf('res.user', 'login', 'admin')], employment]);
    // A session keeps the company that it began with.
    rpc = connect();

    const password = randomBytes(18).toString('base64url');
    const groups = [['add', [await idOf('res.group', 'name', 'Stock')]]];
    await create(rpc, 'res.user', { name: 'book-outbound', login: 'outbound', password, groups, ...employment });
    const warehouse = await idOf('stock.location', 'type', 'warehouse');
    await rpc('stock.location.write', [[warehouse], { code: 'main' }]);
    const storage = await idOf('stock.location', 'code', 'STO');
    const unit = await idOf('product.uom', 'symbol', 'u');
    const postage = await createProduct(rpc, { name: 'Postage', type: 'service', default_uom: unit });
    return new Staff(rpc, `outbound:${password}`, {
      company,
      currency,
      unit,
      carrier: await create(rpc, 'carrier', { party: await party(CARRIER), carrier_product: postage }),
      supplier: await idOf('stock.location', 'type', 'supplier'),
      warehouse,
      input: await idOf('stock.location', 'code', 'IN'),
      storage,
      defective: await create(rpc, 'stock.location', {
        name: 'Defective',
        code: DEFECTIVE,
        type: 'storage',
        parent: storage,
      }),
    });
  }

  /** Puts copies on the shelf of `main`, each as a lot of its book. With a supplier, they come as its shipment. */
  async receive(copies: { sn: string; isbn: string; condition?: string | null }[], from?: string): Promise<void> {
    const { rpc } = this;
    const { company, currency, unit, supplier, warehouse, input, storage, defective } = this.known;
    const lots = [];
    for (const { sn, isbn } of copies) lots.push({ number: sn, product: await this.productOf(isbn) });
    const ids = await rpc<number[]>('stock.lot.create', [lots]);
    const terms = { company, currency, unit, quantity: 1, unit_price: decimal('0'), from_location: supplier };
    const moves = lots.map(({ product }, index) => ({
      product,
      lot: ids[index],
      ...terms,
      to_location: from ? input : storage,
    }));
    const defectiveLots = ids.filter((_, index) => copies[index]?.condition === 'defective');
    const setAside = async () => {
      const ofLots = [
        ['lot', 'in', defectiveLots],
        ['to_location', '=', storage],
      ];
      const aside = (await find(rpc, 'stock.move', ofLots, ['id'])).map(({ id }) => id);
      if (aside.length > 0) await rpc('stock.move.write', [aside, { to_location: defective }]);
    };
    if (!from) {
      const made = await rpc<number[]>('stock.move.create', [moves]);
      await setAside();
      return void (await rpc('stock.move.do', [made]));
    }
    const [known] = await find(rpc, 'party.party', [['name', '=', from]], ['id']);
    const party = known?.id ?? (await create(rpc, 'party.party', { name: from }));
    const places = { warehouse, warehouse_input: input, warehouse_storage: storage };
    const shipment = await create(rpc, 'stock.shipment.in', {
      company,
      supplier: party,
      ...places,
      moves: [['create', moves]],
    });
    await rpc('stock.shipment.in.receive', [[shipment]]);
    await setAside();
    await rpc('stock.shipment.in.do', [[shipment]]);
  }

  /** The shipments that wait for a picker, oldest first. */
  async waiting(): Promise<{ packageId: string; recipient: string }[]> {
    type Row = { reference: string; 'customer.': { name: string } };
    const rows = await find<Row>(this.rpc, SHIPMENT, [['state', '=', 'waiting']], ['reference', 'customer.name']);
    return rows.map((row) => ({ packageId: row.reference, recipient: row['customer.'].name }));
  }

  /** Moves some copies to a new shipment with the split wizard. Both halves are drafts then. Gives their ids. */
  async split(shipment: Which, sns: string[]): Promise<[old: number, added: number]> {
    const id = await this.shipmentOf(shipment);
    await this.rpc(`${SHIPMENT}.draft`, [[id]]);
    const ofCopies = [
      ['shipment', '=', `${SHIPMENT},${id}`],
      ['lot.number', 'in', sns],
    ];
    const moves = (await find(this.rpc, 'stock.move', ofCopies, ['id'])).map((move) => move.id);
    const selected = { active_model: SHIPMENT, active_id: id, active_ids: [id] };
    await this.runWizard('stock.shipment.split', { start: { moves, domain_moves: moves } }, 'split', selected);
    const [added] = await find(this.rpc, SHIPMENT, [['moves', 'where', [['id', 'in', moves]]]], ['id']);
    return [id, required(added, 'new half').id];
  }

  /** Fills in a wizard's forms, and presses the button that leads to `state`. */
  async runWizard(name: string, forms: object, state: string, context: object = {}): Promise<void> {
    const [session] = await this.rpc<[number]>(`wizard.${name}.create`, [], context);
    await this.rpc(`wizard.${name}.execute`, [session, forms, state], context);
  }

  /** `instead` has the SNs that the picker takes in place of named ones. */
  async pick(shipment: Which, instead: Record<string, string> = {}): Promise<void> {
    const id = await this.shipmentOf(shipment);
    for (const [named, taken] of Object.entries(instead)) {
      const ofCopy = [
        ['shipment', '=', `${SHIPMENT},${id}`],
        ['lot.number', '=', named],
        ['from_location', '=', this.known.storage],
      ];
      const [move] = await find(this.rpc, 'stock.move', ofCopy, ['id']);
      const [lot] = await find(this.rpc, 'stock.lot', [['number', '=', taken]], ['id']);
      await this.rpc('stock.move.write', [
        [required(move, `move of ${named}`).id],
        { lot: required(lot, `lot ${taken}`).id },
      ]);
    }
    await this.rpc(`${SHIPMENT}.assign_try`, [[id]]);
    await this.rpc(`${SHIPMENT}.pick`, [[id]]);
  }

  /** Packs what was picked, and hands it to the carrier. */
  async send(shipment: Which): Promise<void> {
    const id = await this.shipmentOf(shipment);
    await this.rpc(`${SHIPMENT}.write`, [[id], { carrier: this.known.carrier, shipping_reference: `TRK-${id}` }]);
    await this.rpc(`${SHIPMENT}.pack`, [[id]]);
    await this.rpc(`${SHIPMENT}.do`, [[id]]);
  }

  async ship(shipment: Which, instead: Record<string, string> = {}): Promise<void> {
    await this.pick(shipment, instead);
    await this.send(shipment);
  }

  private async shipmentOf(shipment: Which): Promise<number> {
    if (typeof shipment === 'number') return shipment;
    const [found] = await find(
      this.rpc,
      SHIPMENT,
      [
        ['reference', '=', shipment],
        // A create that lost a race leaves one of these behind.
        ['state', 'not in', ['draft', 'cancelled']],
      ],
      ['id'],
    );
    return required(found, `shipment for ${shipment}`).id;
  }

  productOf(isbn: string): Promise<number> {
    const book = { name: `Book ${isbn}`, code: isbn, type: 'goods', default_uom: this.known.unit };
    if (!this.products.has(isbn)) this.products.set(isbn, createProduct(this.rpc, book));
    return this.products.get(isbn)!;
  }
}

async function createProduct(rpc: Rpc, template: object): Promise<number> {
  return create(rpc, 'product.product', {
    template: await create(rpc, 'product.template', { ...template, products: [] }),
  });
}
