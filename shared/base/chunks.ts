import { MiB } from './limits.ts';

/** The most that a source hands over at once. */
export const CHUNK_BYTES = MiB;

const MAX_FREE_CHUNKS = 8;
const free: Buffer[] = [];
const lent = new WeakMap<ArrayBufferLike, Buffer>();

/** Uninitialized memory. A fresh megabyte costs page faults and brings on a full collection, so whole chunks are pooled. */
export function allocateChunk(length: number): Buffer {
  if (length !== CHUNK_BYTES) return Buffer.allocUnsafe(length);
  const chunk = free.pop() ?? Buffer.allocUnsafeSlow(length);
  lent.set(chunk.buffer, chunk);
  return chunk;
}

/** Optional, and only for a chunk's last reader. It ignores memory that is not the pool's. */
export function recycleChunk({ buffer }: Uint8Array): void {
  const chunk = lent.get(buffer);
  lent.delete(buffer);
  if (chunk && free.length < MAX_FREE_CHUNKS) free.push(chunk);
}

/** Uninitialized memory for one read after another. Each buffer is valid until the next is asked for. */
export function reusedMemory(): (length: number) => Buffer {
  let memory = Buffer.alloc(0);
  return (length) => {
    if (length > memory.length) memory = Buffer.allocUnsafeSlow(Math.ceil(length * 1.25));
    return memory.subarray(0, length);
  };
}

/** The same bytes as buffers of at most `CHUNK_BYTES`, none empty and none copied. */
export function* splitChunk(bytes: Uint8Array): Generator<Buffer> {
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) {
    yield Buffer.from(bytes.buffer, bytes.byteOffset + at, Math.min(CHUNK_BYTES, bytes.length - at));
  }
}

/** The bytes `[from, until)` of a stream, which is closed as soon as they have been read. */
export async function* sliceChunks(chunks: AsyncIterable<Buffer>, from: number, until: number): AsyncGenerator<Buffer> {
  let position = 0;
  for await (const chunk of chunks) {
    const wanted = chunk.subarray(Math.max(0, from - position), until - position);
    position += chunk.length;
    if (wanted.length > 0) yield wanted;
    if (position >= until) return;
  }
}

/** Copies a stream into buffers that the caller owns, and so can use again. It is the last reader of each chunk. */
export class ChunkReader implements AsyncDisposable {
  readonly #chunks: AsyncIterator<Uint8Array>;
  #unread: Uint8Array = new Uint8Array();

  constructor(chunks: AsyncIterable<Uint8Array>) {
    this.#chunks = chunks[Symbol.asyncIterator]();
  }

  /** Fills the target with the next bytes and returns their count, which falls short only at the end. */
  async readInto(target: Uint8Array): Promise<number> {
    let filled = 0;
    while (filled < target.length) {
      if (this.#unread.length === 0) {
        const { done, value } = await this.#chunks.next();
        if (done) break;
        this.#unread = value;
      }
      const part = this.#unread.subarray(0, target.length - filled);
      target.set(part, filled);
      this.#unread = this.#unread.subarray(part.length);
      if (this.#unread.length === 0) recycleChunk(part);
      filled += part.length;
    }
    return filled;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#chunks.return?.();
  }
}

/** The same bytes in whole chunks, where a socket gives a few kilobytes at a time. */
export async function* joinChunks(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer> {
  await using reader = new ChunkReader(chunks);
  for (let length = CHUNK_BYTES; length === CHUNK_BYTES; ) {
    const chunk = allocateChunk(CHUNK_BYTES);
    length = await reader.readInto(chunk);
    if (length > 0) yield chunk.subarray(0, length);
  }
}
