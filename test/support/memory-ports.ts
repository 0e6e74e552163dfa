import type { BlobReader, Blobs, Chunks, IndexName, Item, ItemKey, Items } from '../../shared/contracts/ports.ts';
import { bufferReader } from '../../shared/staging/inline-files.ts';

export class MemoryBlobs implements Blobs {
  readonly blobs = new Map<string, Buffer>();

  async put(key: string, chunks: Chunks) {
    const copies: Buffer[] = [];
    for await (const chunk of chunks) copies.push(Buffer.from(chunk));
    const bytes = Buffer.concat(copies);
    this.blobs.set(key, bytes);
    return bytes.length;
  }

  async open(key: string): Promise<BlobReader | undefined> {
    const bytes = this.blobs.get(key);
    return bytes && bufferReader(bytes);
  }

  async size(key: string) {
    return this.blobs.get(key)?.length;
  }

  async delete(key: string) {
    this.blobs.delete(key);
  }

  async deletePrefix(prefix: string, knownKeys?: readonly string[]) {
    for (const key of knownKeys ?? this.blobs.keys()) if (key.startsWith(prefix)) this.blobs.delete(key);
  }
}

/** No method calls another public one, so a subclass that overrides them sees each call once. */
export class MemoryItems implements Items {
  /** By `pk`, then by `sk`. */
  readonly items = new Map<string, Map<string, Item>>();

  async get(key: ItemKey) {
    return this.#get(key);
  }

  async getMany(keys: readonly ItemKey[]) {
    return keys.map((key) => this.#get(key));
  }

  async insert(item: Item) {
    return this.#get(item) ?? this.#set(item);
  }

  async insertMany(items: readonly Item[]) {
    return items.map((item) => this.#get(item) ?? this.#set(item));
  }

  async advance(item: Item) {
    const stored = this.#get(item);
    if (stored && stored.rank >= item.rank) return false;
    this.#set(item);
    return true;
  }

  async *list(pk: string, prefix = '') {
    const items = [...(this.items.get(pk)?.values() ?? [])];
    yield* items.filter(({ sk }) => sk.startsWith(prefix)).sort((a, b) => (a.sk < b.sk ? -1 : 1));
  }

  async *listIndex(name: IndexName) {
    const items = [...this.items.values()].flatMap((group) => [...group.values()]);
    yield* items.filter(({ indexes }) => indexes?.includes(name)).map(({ pk }) => pk);
  }

  #get({ pk, sk }: ItemKey) {
    return this.items.get(pk)?.get(sk);
  }

  #set(item: Item) {
    this.items.set(item.pk, (this.items.get(item.pk) ?? new Map()).set(item.sk, item));
    return item;
  }
}
