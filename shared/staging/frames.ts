import { crc32 } from 'node:zlib';
import { reusedMemory } from '../base/chunks.ts';
import { checkVersion, ENCODED_VERSION, FORMAT_VERSION } from '../base/format-version.ts';
import type { Blobs, Chunks } from '../contracts/ports.ts';
import { STAGED_PREFIX } from './keys.ts';

// A staged file is a sequence of frames. Each is two little-endian 32-bit lengths, a JSON header and a body, with
// header and body padded to 8 bytes. The first frame's header has `"v": <format version>`. Every header
// starts with `"crc"`, the CRC-32 of the rest of that header and of the body, unless an older release wrote it.

export interface StagedFile {
  readonly key: string;
  readonly size: number;
  /** Absent when an older release wrote it. */
  readonly hasChecksums?: boolean;
}

export interface Frame<Header> {
  readonly header: Header;
  /** Valid until the next frame is asked for. */
  readonly body: Buffer;
}

/** The file expired, was cut short by a crash, or was deleted because it was damaged. */
export class StagedFileGone extends Error {
  readonly key: string;

  constructor({ key }: StagedFile, what = 'is gone') {
    const retention = '. If it expired, set the retention for rejects again, so that commands skip what has expired';
    super(`the staged file ${key} ${what}${key.startsWith(STAGED_PREFIX) ? '' : retention}`);
    this.key = key;
  }
}

const PREFIX_BYTES = 8;
const padded = (length: number): number => Math.ceil(length / 8) * 8;

/** The fixed-length `crc` field that starts a header. */
function checksumField(restOfHeader: Uint8Array, body: readonly Uint8Array[]): string {
  // zlib takes an empty buffer as a request for its initial value.
  const crc = body.reduce((sum, chunk) => (chunk.length > 0 ? crc32(chunk, sum) : sum), crc32(restOfHeader));
  return `{"crc":"${crc.toString(16).padStart(8, '0')}"`;
}
const CHECKSUM_FIELD_BYTES = '{"crc":"00000000"'.length;

export function* frame(header: object, body: readonly Uint8Array[] = []): Generator<Uint8Array> {
  const fields = JSON.stringify(header).slice(1);
  const rest = fields === '}' ? fields : `,${fields}`;
  const json = checksumField(Buffer.from(rest), body) + rest;
  const headerLength = Buffer.byteLength(json);
  const bodyLength = body.reduce((sum, chunk) => sum + chunk.length, 0);
  const head = Buffer.alloc(PREFIX_BYTES + padded(headerLength));
  head.writeUInt32LE(headerLength, 0);
  head.writeUInt32LE(bodyLength, 4);
  head.write(json, PREFIX_BYTES);
  yield head;
  yield* body;
  if (bodyLength % 8 > 0) yield new Uint8Array(padded(bodyLength) - bodyLength);
}

export async function writeFrames(blobs: Blobs, key: string, frames: Chunks, v = FORMAT_VERSION): Promise<StagedFile> {
  async function* chunks(): AsyncGenerator<Uint8Array> {
    yield* frame({ v });
    yield* frames;
  }
  return { key, size: await blobs.put(key, chunks()), hasChecksums: true };
}

export const isStaged = async (blobs: Blobs, file: StagedFile): Promise<boolean> =>
  (await blobs.size(file.key)) === file.size;

/** The error for a damaged file. One that can be rebuilt is deleted, so that every stage treats it as expired. */
export async function discardDamaged(blobs: Blobs, file: StagedFile): Promise<Error> {
  if (!file.key.startsWith(STAGED_PREFIX)) {
    return new Error(
      `the file ${file.key} is damaged, and is the only copy of these rejects or refused rows. Restore it from a backup`,
    );
  }
  await blobs.delete(file.key);
  return new StagedFileGone(file, 'was damaged, and will be rebuilt');
}

/** Each frame is checked before it is yielded. */
export async function* readFrames<Header>(blobs: Blobs, file: StagedFile): AsyncGenerator<Frame<Header>> {
  await using reader = await blobs.open(file.key);
  if (!reader || reader.size !== file.size) throw new StagedFileGone(file);
  const prefix = Buffer.alloc(PREFIX_BYTES);
  const allocate = reusedMemory();
  for (let at = 0; at < file.size; ) {
    const prefixRead = await reader.readInto(prefix);
    const [headerLength, bodyLength] = [prefix.readUInt32LE(0), prefix.readUInt32LE(4)];
    const length = padded(headerLength) + padded(bodyLength);
    if (at + PREFIX_BYTES + length > file.size) throw await discardDamaged(blobs, file);
    const memory = allocate(length);
    const read = prefixRead + (await reader.readInto(memory));
    if (read < PREFIX_BYTES + length) throw new Error(`the staged file ${file.key} ended early`);
    const json = memory.subarray(0, headerLength);
    const body = memory.subarray(padded(headerLength), padded(headerLength) + bodyLength);
    const header = !file.hasChecksums || isIntact(json, body) ? parseHeader(json) : undefined;
    if (!header || (at === 0 && (typeof header.v !== 'number' || bodyLength > 0)))
      throw await discardDamaged(blobs, file);
    if (at === 0) checkVersion(header.v, `the staged file ${file.key}`, [ENCODED_VERSION]);
    else yield { header: header as Header, body };
    at += read;
  }
}

const isIntact = (json: Buffer, body: Buffer): boolean =>
  json.toString('latin1', 0, CHECKSUM_FIELD_BYTES) === checksumField(json.subarray(CHECKSUM_FIELD_BYTES), [body]);

function parseHeader(json: Buffer): Record<string, unknown> | undefined {
  try {
    const { crc: _, ...header } = JSON.parse(json.toString());
    return header;
  } catch {
    return undefined;
  }
}
