import { KiB } from '../base/limits.ts';
import type { BlobReader, Blobs, Chunks } from '../contracts/ports.ts';
import type { StagedFile } from './frames.ts';
import { STAGED_PREFIX } from './keys.ts';

/** In base64 and with the rest of its message, it stays within the 64 KiB that SQS bills as one request. */
export const MAX_INLINE_BYTES = 45 * KiB;

/** Staged files in a message: by key, their bytes in base64. */
export type Inline = Readonly<Record<string, string>>;

/**
 * A staging store that keeps small files in memory, for messages to carry. To a worker that gets no such message,
 * the file looks expired, and is made again. Rejects cannot be made again, so they always go to the store.
 */
export class InlineFiles implements Blobs {
  readonly #store: Blobs;
  readonly #files: Map<string, Buffer>;
  readonly #maxBytes: number;

  /** New files of up to `maxBytes` are kept. */
  constructor(store: Blobs, received: Inline = {}, maxBytes = 0) {
    this.#store = store;
    this.#files = new Map(Object.entries(received).map(([key, text]) => [key, Buffer.from(text, 'base64')]));
    this.#maxBytes = maxBytes;
  }

  /** What a message must carry for its receiver to read this file. */
  inline(file: StagedFile | undefined): Inline | undefined {
    const bytes = file && this.#files.get(file.key);
    return bytes && { [file.key]: bytes.toString('base64') };
  }

  async put(key: string, chunks: Chunks): Promise<number> {
    if (this.#maxBytes === 0 || !key.startsWith(STAGED_PREFIX)) return this.#store.put(key, chunks);
    const rest = concat(chunks);
    const head: Uint8Array[] = [];
    let size = 0;
    for (let next = await rest.next(); !next.done; next = await rest.next()) {
      size += next.value.length;
      if (size > this.#maxBytes)
        return this.#store.put(key, concat(head, [next.value], rest)).finally(() => rest.return(undefined));
      head.push(Buffer.from(next.value));
    }
    this.#files.set(key, Buffer.concat(head));
    return size;
  }

  async open(key: string, from?: number, until?: number): Promise<BlobReader | undefined> {
    const bytes = this.#files.get(key);
    return bytes ? bufferReader(bytes.subarray(from, until)) : this.#store.open(key, from, until);
  }

  async size(key: string): Promise<number | undefined> {
    return this.#files.get(key)?.length ?? this.#store.size(key);
  }

  async delete(key: string): Promise<void> {
    if (!this.#files.delete(key)) await this.#store.delete(key);
  }

  deletePrefix(prefix: string, knownKeys?: readonly string[]): Promise<void> {
    const stored = knownKeys?.filter((key) => !this.#files.has(key));
    return this.#store.deletePrefix(prefix, stored);
  }
}

async function* concat(...parts: Chunks[]): AsyncGenerator<Uint8Array> {
  for (const part of parts) yield* part;
}

export function bufferReader(bytes: Buffer): BlobReader {
  let position = 0;
  return {
    size: bytes.length,
    async readInto(target) {
      const count = bytes.copy(target, 0, position);
      position += count;
      return count;
    },
    async [Symbol.asyncDispose]() {},
  };
}
