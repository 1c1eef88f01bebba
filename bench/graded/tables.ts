// The PostgreSQL baseline's tables, with a warehouse and a grade for each copy.
import { loadBatches, type Copy, type Holding } from '../baselines/baseline.js';
import { postgresBaseline } from '../baselines/postgres.js';
import { checkChoices, type Choice } from './check.js';
import { DEFAULT_WAREHOUSE, RANKED } from './picking.js';

const SCHEMA = `
  ALTER TABLE copies ADD warehouse text NOT NULL, ADD rank smallint NOT NULL;
  DROP INDEX free_copies;
  CREATE INDEX free_copies ON copies (isbn, warehouse, rank, received) WHERE holder IS NULL;
  ALTER TABLE requests ADD turn int NOT NULL, ADD warehouses json NOT NULL, ADD grades json NOT NULL`;
const LOAD = `
  INSERT INTO copies (sn, isbn, warehouse, rank)
  SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::smallint[])`;
const CHOICES = `
  SELECT id AS "requestId", warehouses, sns, (
    SELECT json_agg(line)
    FROM ROWS FROM (unnest(isbns), unnest(quantities), json_array_elements(grades)) AS line (isbn, quantity, grades)
  ) AS lines
  FROM requests ORDER BY turn`;

export async function gradedTables() {
  const postgres = await postgresBaseline();
  await postgres.rows(SCHEMA);
  const stock: Copy[] = [];
  return {
    ...postgres,

    async load(copies: Iterable<Copy>) {
      for await (const batch of loadBatches(copies)) {
        const placed = batch.map((copy) => ({ ...copy, warehouse: copy.warehouse ?? DEFAULT_WAREHOUSE }));
        stock.push(...placed);
        await postgres.rows(LOAD, [
          placed.map((copy) => copy.sn),
          placed.map((copy) => copy.isbn),
          placed.map((copy) => copy.warehouse),
          placed.map((copy) => RANKED.indexOf(copy.grade ?? null)),
        ]);
      }
      await postgres.rows('VACUUM ANALYZE copies');
    },

    async verify(log?: Holding[]) {
      await postgres.verify(log);
      checkChoices(stock, await postgres.rows<Choice>(CHOICES));
    },
  };
}
