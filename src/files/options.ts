import type { Zone } from 'luxon';
import type { IsbnSettings } from '../input/isbn.js';
import type { DateOrder } from './dates.js';
import type { Field } from './names.js';

export interface FileOptions extends IsbnSettings {
  /** Any name that iconv-lite knows. The default is UTF-8, and a byte order mark overrules it. */
  encoding?: string | null;
}

export interface StockFileOptions extends FileOptions {
  /** The header, or the number from 1, of a field's column. An empty one says that no column is that field. */
  column?: { field: Field | 'ignore'; title: string }[];
  /** What a text means in the column of a field or a header. The meaning `skip` leaves the row out. */
  value?: { column: string; text: string; meaning: string }[];
  /** How to read a date such as 01/02/2024. Without it, such a date is an error. */
  dateOrder?: DateOrder | null;
  /** Where times without an offset were written. */
  timezone?: Zone;
  /** Needed when several sheets of a workbook list copies. */
  sheet?: string | null;
  grades?: readonly string[];
  /** For a shelf scan, which needs no ISBNs, and no header if it has only SNs. */
  scan?: boolean;
  /** Told what the user should know of how the file is read. */
  onNotice?: (notice: string) => void;
}
