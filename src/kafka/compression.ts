// The libraries are loaded on first use: most deployments see one codec or none.
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER_BYTES = 16;

/** By Kafka's number for the codec. */
export function decompress(codec: number, bytes: Buffer): Promise<Buffer> {
  const decompressor = [promisify(gunzip), decompressSnappy, decompressLz4, decompressZstd][codec - 1];
  if (!decompressor) throw new Error(`Records are compressed with the unknown codec ${codec}.`);
  return decompressor(bytes);
}

/** librdkafka writes one raw block. Java writes xerial frames: a header, then blocks that each follow their length. */
async function decompressSnappy(bytes: Buffer): Promise<Buffer> {
  const { uncompressSync } = await import('snappy');
  const uncompress = (block: Buffer) => uncompressSync(block, { asBuffer: true }) as Buffer;
  if (!bytes.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return uncompress(bytes);
  const blocks: Buffer[] = [];
  for (let at = XERIAL_HEADER_BYTES; at < bytes.length;) {
    const end = at + 4 + bytes.readUInt32BE(at);
    blocks.push(uncompress(bytes.subarray(at + 4, end)));
    at = end;
  }
  return Buffer.concat(blocks);
}

async function decompressLz4(bytes: Buffer): Promise<Buffer> {
  const { decompressFrame } = await import('lz4-napi');
  return decompressFrame(bytes);
}

async function decompressZstd(bytes: Buffer): Promise<Buffer> {
  const fzstd = await import('fzstd');
  const { buffer, byteOffset, byteLength } = fzstd.decompress(bytes);
  return Buffer.from(buffer, byteOffset, byteLength);
}
