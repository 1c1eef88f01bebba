import { copiesOnHand, recordVersionOf, type PlacedCopy } from '../../processors/matching/index.js';
import type { Deployment } from '../../src/deployment.js';
import { plainText, textOf } from '../../src/files/cell.js';
import { excerpt, unlessBad } from '../../src/input/bad-input.js';
import { findWarehouse } from '../operations/warehouses.js';
import { asText, csvHeader, csvRows } from './csv.js';
import { sayJson, warn, write } from './output.js';

const COLUMNS = ['sn', 'isbn', 'condition', 'grade', 'warehouse', 'supplier', 'receivedAt', 'recordVersion'] as const;

export async function exportStock(
  deployment: Deployment,
  { warehouse, json }: { warehouse?: string; json?: boolean },
): Promise<void> {
  const only = warehouse === undefined ? undefined : (await findWarehouse(deployment, warehouse)).name;
  if (!json) await write(csvHeader(COLUMNS));
  for await (const batch of copiesOnHand(deployment.db, only)) {
    const copies = batch.map(exported);
    if (json) for (const copy of copies) await sayJson(copy);
    else
      await write(
        csvRows(
          copies.map((copy) => COLUMNS.map((column) => copy[column])),
          cellFor,
        ),
      );
  }
}

function exported(copy: PlacedCopy) {
  const { _id: sn, isbn, condition, grade = null, warehouse, supplier, status } = copy;
  const [receivedAt, recordVersion] = [new Date(copy.receivedAt), recordVersionOf(copy)];
  return { sn, isbn, condition, grade, warehouse, supplier, receivedAt, status, recordVersion };
}

/** A cell that stays text in a spreadsheet, and that `stock import` reads as this very text. */
export function cellFor(text: string): string {
  const usual = asText(text);
  if (unlessBad(() => textOf(usual, '')) === text) return usual;
  // The "x" keeps `asText` from adding a guard of its own.
  const guarded = `'${asText(`x${text.replaceAll("'", "''")}`).slice(1)}`;
  if (plainText(guarded) === text) return guarded;
  warn(`${excerpt(text)} has an invisible character, which an import drops.`);
  process.exitCode = 1;
  return guarded;
}
