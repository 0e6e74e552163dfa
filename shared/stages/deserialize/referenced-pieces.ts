import { crc32 } from 'node:zlib';
import { reusedMemory } from '../../base/chunks.ts';
import { messageOf } from '../../base/errors.ts';
import type { SourcedPiece } from '../../contracts/emitter.ts';
import { isBefore, type Mark } from '../../contracts/positions.ts';
import type { SourceConnection, SourceObject } from '../../contracts/source.ts';
import type { Reference } from '../../ledger/records.ts';

/** Gives the worker's connection to the source. It is called only for a batch that is staged by reference. */
export type ConnectSource = () => Promise<SourceConnection>;

/** The source did not give the bytes that a batch refers to. As for an expired batch, fetch then reads them again. */
export class BrokenReference extends Error {
  readonly uri: string;

  constructor({ uri }: SourceObject, cause: unknown) {
    super(messageOf(cause), { cause });
    this.uri = uri;
  }
}

/**
 * The pieces from a mark on, in one request. Each is checked before it is yielded, and its bytes are valid until
 * the next is asked for.
 */
export async function* referencedPieces(
  connect: ConnectSource | undefined,
  object: SourceObject,
  { origin, start, pieces }: Reference,
  from?: Mark | null,
): AsyncGenerator<SourcedPiece> {
  const passed = pieces.findLastIndex(({ end }) => from && isBefore(origin, end.offset - 1, from));
  if (passed === pieces.length - 1) return;
  let previous = pieces[passed] ?? { end: start, crc32: 0 };
  try {
    const range = { start: previous.end.offset, end: pieces[pieces.length - 1].end.offset };
    await using reader = (await connect?.())?.openRange?.(object, range);
    if (!reader) throw new Error('deserialize has no access to the source');
    const allocate = reusedMemory();
    for (const piece of pieces.slice(passed + 1)) {
      const length = piece.end.offset - previous.end.offset;
      const bytes = allocate(length);
      if ((await reader.readInto(bytes)) < length || crc32(bytes, previous.crc32) !== piece.crc32)
        throw new Error(`bytes ${previous.end.offset} to ${piece.end.offset} are not those that fetch read`);
      yield { origin, start: previous.end, end: piece.end, bytes };
      previous = piece;
    }
  } catch (error) {
    throw new BrokenReference(object, error);
  }
}
