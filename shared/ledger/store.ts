import { hash } from 'node:crypto';
import { checkVersion, FORMAT_VERSION } from '../base/format-version.ts';
import type { IndexName, Item, ItemKey, Items } from '../contracts/ports.ts';

/** A short id that depends on the parts alone. */
export const idOf = (...parts: unknown[]): string => hash('sha256', JSON.stringify(parts)).slice(0, 24);

/** The format version of a group of retries. Older releases must refuse it, or they would retry its files again. */
export const RETRY_GROUP_VERSION = 1.1;

/** The format version of a partition with generations. Older releases must refuse it, or they would double its rows. */
export const GENERATIONS_VERSION = 2;

/** The format version of a batch that is staged by reference. Older releases must refuse it, or they would take it for empty. */
export const REFERENCES_VERSION = 2;

export function encode(key: ItemKey, record: object, rank = 0, indexes?: readonly IndexName[]): Item {
  return { ...key, value: JSON.stringify({ v: FORMAT_VERSION, ...record }), rank, indexes };
}

export function decode<Stored>(item: Item): Stored {
  const { v, ...record } = parseStored<{ v: unknown }>(item.value, `${item.pk} ${item.sk}`, 'v');
  checkVersion(v, 'the ledger', [RETRY_GROUP_VERSION, GENERATIONS_VERSION, REFERENCES_VERSION]);
  return record as Stored;
}

/** Parses JSON from the ledger, and reports it as damaged unless it is an object with this field. */
export function parseStored<Stored>(json: string, name: string, field: keyof Stored): Stored {
  try {
    const record = JSON.parse(json);
    if (field in record) return record;
  } catch {}
  throw new Error(`the ledger's record ${name} is damaged. Restore the ledger from a backup`);
}

export interface PutResult<Stored> {
  readonly stored: Stored;
  /** The stored record equals the caller's, though an earlier attempt may have written it. */
  readonly isMine: boolean;
}

export type Name = readonly (string | number)[];

const kindOf = ({ sk }: ItemKey): string => (sk.includes('#') ? sk.slice(0, sk.indexOf('#')) : sk);

/** One kind of record within a partition, found by `Key`. */
export class Records<Key, Stored extends Key & object> {
  readonly #items: Items;
  readonly #kind: string;
  readonly #nameOf: (key: Key) => Name;
  readonly #versionOf: (record: Stored) => number;

  constructor(items: Items, kind: string, nameOf: (key: Key) => Name, versionOf = (_: Stored) => FORMAT_VERSION) {
    this.#items = items;
    this.#kind = kind;
    this.#nameOf = nameOf;
    this.#versionOf = versionOf;
  }

  async get(partitionId: string, key: Key): Promise<Stored | undefined> {
    const item = await this.#items.get(this.#keyOf(partitionId, key));
    return item && decode(item);
  }

  /** Answers in the order of the keys, each of which comes with its partition's id. */
  async getMany(keys: readonly (readonly [string, Key])[]): Promise<(Stored | undefined)[]> {
    if (keys.length === 0) return [];
    const items = await this.#items.getMany(keys.map(([partitionId, key]) => this.#keyOf(partitionId, key)));
    return items.map((item) => item && decode<Stored>(item));
  }

  /** Those whose names start with these parts, in order. */
  list(partitionId: string, parts: Name): Promise<Stored[]> {
    return Array.fromAsync(this.#items.list(partitionKey(partitionId), `${this.#skOf(parts)}#`), decode<Stored>);
  }

  /** A conditional write: the first writer wins, and every caller gets the winning record. */
  async putIfAbsent(partitionId: string, mine: Stored): Promise<PutResult<Stored>> {
    const item = this.#encode(partitionId, mine);
    const stored = await this.#items.insert(item);
    return { stored: decode(stored), isMine: stored.value === item.value };
  }

  /** Overwrites the record only if `rank` is higher than the stored one. */
  async advance(partitionId: string, record: Stored, rank: number): Promise<void> {
    await this.#items.advance(this.#encode(partitionId, record, rank));
  }

  /** The records of this kind among a partition's items. */
  pickFrom(items: readonly Item[]): Stored[] {
    return items.filter((item) => kindOf(item) === this.#kind).map(decode<Stored>);
  }

  #encode(partitionId: string, record: Stored, rank?: number): Item {
    return encode(this.#keyOf(partitionId, record), { v: this.#versionOf(record), ...record }, rank);
  }

  #keyOf(partitionId: string, key: Key): ItemKey {
    return { pk: partitionKey(partitionId), sk: this.#skOf(this.#nameOf(key)) };
  }

  #skOf(name: Name): string {
    // Padded, so that numbers list in their order.
    const parts = name.map((part) => (typeof part === 'number' ? String(part).padStart(10, '0') : part));
    return [this.#kind, ...parts].join('#');
  }
}

/** Stored before the first commit is delivered. */
export const LEDGER_ID_KEY: ItemKey = { pk: 'ledger', sk: 'id' };

/** Holds a URI's claims and generations. */
export const objectKey = (uri: string): string => `object#${idOf(uri)}`;

export const PARTITION_PREFIX = 'partition#';
export const partitionKey = (id: string): string => PARTITION_PREFIX + id;
export const partitionIdOf = (pk: string): string => pk.slice(PARTITION_PREFIX.length);

/** The kinds of record that never change once they are stored. */
const IMMUTABLE = ['members', 'batch', 'commit', 'receipt'];
/** The kinds of which a stage's first read depends on none of its writes, and so may be made early. */
const READ_EARLY = [...IMMUTABLE, 'partition', 'cursor', 'rebuild', 'restage-pass'];
/** A partition with a longer history is read record by record. */
const MAX_ITEMS = 32;

/**
 * Lists a partition's items in one request. That answers the first read of each kind, as if the worker had paused
 * after it, and every read of an immutable record that was listed or has been inserted since.
 * Undefined if there are too many.
 */
export async function readAhead(items: Items, pk: string): Promise<Items | undefined> {
  const known = new Map<string, Item>();
  for await (const item of items.list(pk)) if (known.set(item.sk, item).size > MAX_ITEMS) return undefined;
  const unread = new Set(READ_EARLY);
  const isImmutable = (key: ItemKey): boolean => key.pk === pk && IMMUTABLE.includes(kindOf(key));
  return {
    async get(key) {
      const isFirst = key.pk === pk && unread.delete(kindOf(key));
      return isFirst || (isImmutable(key) && known.has(key.sk)) ? known.get(key.sk) : items.get(key);
    },
    async insert(item) {
      const stored = await items.insert(item);
      if (isImmutable(stored)) known.set(stored.sk, stored);
      return stored;
    },
    async *list(other, prefix = '') {
      const isFirst = other === pk && unread.delete(kindOf({ pk, sk: prefix }));
      yield* isFirst ? [...known.values()].filter(({ sk }) => sk.startsWith(prefix)) : items.list(other, prefix);
    },
    getMany: (keys) => items.getMany(keys),
    insertMany: (many) => items.insertMany(many),
    advance: (item) => items.advance(item),
    listIndex: (name) => items.listIndex(name),
  };
}
