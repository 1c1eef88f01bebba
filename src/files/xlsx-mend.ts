import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';

/** Stands for a cell that points to no text. */
export const LOST_TEXT = '#LOST-TEXT!';
const MAX_UNPACKED_BYTES = 250_000_000;
const CELL = /<((?:\w+:)?c)(\s[^>]*?)?(?:\/>|>(.*?)<\/\1>)/gs;
const CELL_WITHOUT_PLACE = /<(?:\w+:)?c(?![^>]*\sr=)[\s/>]/;
const TEXT_BEFORE_RUN = /(<(\w+:|)(?:si|is)>\s*)(<\2t(?:\s[^>]*)?>[^<]*<\/\2t>)(?=\s*<\2r>)/g;

const pathOf = (name: string) => name.replaceAll('\\', '/').replace(/^(?!\/?\[).*/, (all) => all.toLowerCase());

/**
 * Restates a workbook in the forms that hucre reads rightly. It takes part names literally, every tab for a worksheet,
 * an empty string index for 0 and a formatted cell for a used one, and it drops plain text before a styled run.
 */
export function mend(workbook: Uint8Array): Uint8Array {
  let unpacked = 0;
  const files = unzipSync(workbook, {
    filter({ name, originalSize }) {
      if ((unpacked += originalSize) > MAX_UNPACKED_BYTES) throw new Error('it is too large when unpacked');
      // Without its own relationships, a sheet has no charts, pictures or comments to stumble over.
      return /\.(?:xml|rels)$/i.test(name) && !/sheets[\\/]_rels/i.test(name);
    },
  });
  const parts = Object.entries(files).map(([name, bytes]) => ({ name: pathOf(name), xml: strFromU8(bytes) }));
  const strings = parts.reduce((count, { xml }) => count + (xml.match(/<(?:\w+:)?si[\s/>]/g)?.length ?? 0), 0);
  const mended = parts.map(({ name, xml }) => {
    const text = name.endsWith('.rels')
      ? xml.replace(/(?<=Target=")[^"]*/g, pathOf).replace(/\/(?:chart|dialog|xl\w*Macro)sheet"/g, '/worksheet"')
      : mendCells(xml, strings).replace(TEXT_BEFORE_RUN, '$1<$2r>$3</$2r>');
    return [name.replace(/^\//, ''), strToU8(text)] as const;
  });
  return zipSync(Object.fromEntries(mended), { level: 0 });
}

function mendCells(xml: string, strings: number): string {
  const canDrop = !CELL_WITHOUT_PLACE.test(xml);
  return xml.replace(CELL, (cell, tag: string, attributes: string = '', content: string = '') => {
    const value = content.replace(/<[^>]*>/g, '').trim();
    const as = (type: string) => `<${tag}${attributes.replace(/\st=(["'])s\1/, ` t="${type}"`)}>`;
    if (value === '' && !/<(?:\w+:)?f\b/.test(content)) return canDrop ? '' : `${as('n')}</${tag}>`;
    const isLost = /\st=["']s["']/.test(attributes) && !(/^\d+$/.test(value) && Number(value) < strings);
    return isLost ? `${as('e')}<v>${LOST_TEXT}</v></${tag}>` : cell;
  });
}
