import { shortened } from '../../base/limits.ts';
import { selectRows } from '../../columns/select-rows.ts';
import type { Failure } from '../../contracts/emitter.ts';
import type { Blobs } from '../../contracts/ports.ts';
import { type Commit, type Partition, rowsOf, type SinkEpoch, type SinkRef } from '../../ledger/records.ts';
import { readTablets, type StagedTablet } from '../../staging/tablets.ts';
import type { Context } from '../context.ts';
import type { StagedRows } from '../staged-rows.ts';
import { type BlankRows, withBlankRows } from './blank-rows.ts';

const LEFT_OUT_REASON =
  'it was unreadable when this sink was added, so the sink lacks its rows. Replay to a sink that writes elsewhere';

/** A commit on its way to a sink. */
export interface Pending {
  readonly partition: Partition;
  readonly epoch: SinkEpoch;
  readonly commit: Commit;
  /** The partition's members that a later generation supersedes. */
  readonly superseded: ReadonlySet<number>;
}

/** What one sink gets of a commit: the rows of `members`, and a failure for each other member that has rows. */
export interface CommitSubset extends StagedRows, Pick<Commit, 'members'> {
  /** Those of `members` whose rows the sink must not write. */
  readonly superseded: readonly number[];
  /** In place of the superseded rows that a rebuild left out. */
  readonly blanks: readonly BlankRows[];
}

/**
 * A sink deduplicates by commit id, so one id must always carry the same rows.
 * When a rebuild has lost an object, a sink that may have had the whole commit therefore gets none of it.
 * One that was added later gets the rest, and a conditional write fixes that subset permanently.
 * A superseded object is no loss to a sink that has generations, which is to delete its rows anyway.
 */
export async function subsetOf(
  { ledger }: Context,
  sink: SinkRef,
  pending: Pending,
  rows: StagedRows,
): Promise<CommitSubset> {
  const { partition, epoch, commit } = pending;
  const absent = new Set(rows.superseded);
  const superseded = absent.union(pending.superseded);
  const failed = new Map(rows.failures.map((failure) => [failure.member, failure]));
  const lost = sink.hasGenerations ? new Set(failed.keys()).difference(superseded) : absent.union(failed);
  const hasRows = (member: number): boolean => rowsOf(commit, member) > 0;
  let { members } = commit;
  if (!sink.hasGenerations) members = members.filter((it) => !superseded.has(it) || (hasRows(it) && !epoch.isAdded));
  if (epoch.isAdded && commit.members.length > 1 && (lost.size === 0 || rows.file)) {
    const { name, target } = epoch;
    const mine = {
      txid: commit.txid,
      n: commit.n,
      name,
      target,
      members: members.filter((member) => !lost.has(member)),
    };
    ({ members } = (await ledger.subsets.putIfAbsent(partition.id, mine)).stored);
  }
  const blocker = members.find((member) => lost.has(member));
  const isDelivered = blocker === undefined && members.some((member) => !absent.has(member));
  const included = new Set(isDelivered ? members : []);
  const objects = blocker === undefined && superseded.size === 0 ? [] : await ledger.members(partition);
  const reason = blocker === undefined ? LEFT_OUT_REASON : blockedReason(objects[blocker].uri);
  const failures = commit.tallies
    .filter(({ member, rows }) => rows > 0 && !included.has(member) && !superseded.has(member))
    .map(({ member }): Failure => failed.get(member) ?? { member, reason });
  const unwritten = sink.hasGenerations ? [...superseded.intersection(included)].sort((a, b) => a - b) : [];
  const blank = unwritten.filter((member) => hasRows(member) && rowsOf(rows, member) === 0);
  const { columns = [] } = blank.length > 0 ? await ledger.schemas.get(commit.schema) : {};
  return {
    file: rows.file,
    members: [...included],
    tallies: commit.tallies.filter(({ member }) => included.has(member)),
    failures,
    superseded: unwritten,
    blanks: blank.map((member) => ({ member, object: objects[member], columns, rowCount: rowsOf(commit, member) })),
  };
}

const blockedReason = (uri: string): string =>
  shortened(`it shares a commit with an object that is gone. Restore that object, or replay to a new sink: ${uri}`);

export async function* tabletsOf(staging: Blobs, subset: CommitSubset): AsyncGenerator<StagedTablet> {
  const tablets = includedTablets(staging, subset);
  yield* subset.blanks.length > 0 ? withBlankRows(tablets, subset.blanks) : tablets;
}

async function* includedTablets(staging: Blobs, { file, members }: CommitSubset): AsyncGenerator<StagedTablet> {
  if (!file) return;
  const included = new Set(members);
  for await (const staged of readTablets(staging, file)) {
    const runs = staged.runs.filter(([member]) => included.has(member));
    if (runs.length === staged.runs.length) {
      yield staged;
      continue;
    }
    const memberOfRow = staged.runs.flatMap(([member, count]) => Array<number>(count).fill(member));
    const rows = [...memberOfRow.keys()].filter((row) => included.has(memberOfRow[row]));
    if (rows.length > 0) yield { tablet: selectRows(staged.tablet, rows), runs };
  }
}
