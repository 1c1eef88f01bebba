import { type Command, InvalidArgumentError, Option } from 'commander';
import { Info, type Zone } from 'luxon';
import { DATE_ORDERS } from '../../src/files/dates.js';
import { fieldNamed, FIELDS } from '../../src/files/names.js';
import type { StockFileOptions } from '../../src/files/options.js';

/** The flags that say how to read a stock file. They give its `StockFileOptions`. */
export function withFileFlags(command: Command): Command {
  return command
    .option(
      '--column <field=header>',
      'the column of a field, such as sn=Barcode or ignore=Sold; repeatable',
      addColumn,
    )
    .option(
      '--value <column:text=meaning>',
      'such as condition:Torn=defective or status:Sold=skip; repeatable',
      addValue,
    )
    .addOption(new Option('--date-order <order>', 'how to read a date such as 01/02/2024').choices(DATE_ORDERS))
    .option('--timezone <zone>', 'where times without an offset were written (default: UTC)', zoneOf)
    .option('--encoding <name>', 'such as gbk, for a file that is not UTF-8 and has no byte order mark')
    .option('--sheet <name>', 'when several sheets of a workbook list copies');
}

function addColumn(given: string, earlier: StockFileOptions['column'] = []): StockFileOptions['column'] {
  const [, name = '', title = ''] = /^(.*?)=(.*)$/s.exec(given) ?? [];
  const field = name === 'ignore' ? name : fieldNamed(name);
  if (!field) throw new InvalidArgumentError(`It must be FIELD=HEADER, for one of ${FIELDS.join(', ')} or ignore.`);
  return [...earlier, { field, title: title.trim() }];
}

function addValue(given: string, earlier: StockFileOptions['value'] = []): StockFileOptions['value'] {
  const [, column, text = '', meaning = ''] = /^(.+?):(.*)=(.*)$/s.exec(given) ?? [];
  if (!column) throw new InvalidArgumentError('It must be COLUMN:TEXT=MEANING, as in status:Sold=skip.');
  return [...earlier, { column: column.trim(), text: text.trim(), meaning: meaning.trim().replace(/^skip$/i, 'skip') }];
}

function zoneOf(name: string): Zone {
  const [, hours, minutes = '00'] = /^(?:utc|gmt)?([+-]\d\d?)(?::?(\d\d))?$/i.exec(name) ?? [];
  const zone = Info.normalizeZone(hours ? `UTC${hours}:${minutes}` : name);
  // No abbreviations: CST is the time of both China and Chicago.
  if (zone.isValid && (hours || /\/|^utc$|^gmt$/i.test(name))) return zone;
  throw new InvalidArgumentError('It must be a zone such as Asia/Shanghai, or an offset such as +08:00.');
}
