import { type Column, LINEAGE_COLUMNS, withOverrides } from '../../columns/schema.ts';
import { type Tablet, withColumns } from '../../columns/tablet.ts';
import type { Blobs } from '../../contracts/ports.ts';
import type { CommitInfo, CommitObject, FileEvent } from '../../contracts/sink.ts';
import { identityOf, isStream } from '../../ledger/objects.ts';
import type { Commit, Receipt, SinkRef } from '../../ledger/records.ts';
import { epochOf } from '../../ledger/sink-epochs.ts';
import { readEncodedFiles } from '../../staging/encoded-files.ts';
import { StagedFileGone } from '../../staging/frames.ts';
import { castTablet } from '../../typing/widening.ts';
import type { Context } from '../context.ts';
import { rejectsKey } from '../staged-files.ts';
import { type StagedRows, stagedRows } from '../staged-rows.ts';
import { castsOf } from './casts.ts';
import { type CommitSubset, type Pending, subsetOf, tabletsOf } from './commit-subset.ts';
import { reserveDestination } from './destination.ts';
import { storeRefusedRows } from './refused.ts';
import type { SinkDriver } from './sink-driver.ts';

export interface Transferred {
  /** Not yet stored in the ledger. */
  readonly receipt: Receipt;
  /** The sink had the commit before this transfer began. */
  readonly isDuplicate: boolean;
}

type Sent = Transferred & Pick<CommitInfo, 'objects'>;
/** `makeEvent` is called for each attempt, since a sink closes its file. */
type Send = (makeEvent: () => FileEvent, commit: CommitInfo) => Promise<void>;

/** Hands a commit to a sink. Undefined when it has to be rebuilt first, which this asks for. */
export async function stageAndTransfer(
  context: Context,
  driver: SinkDriver,
  pending: Pending,
  send: Send = (makeEvent) => driver.transfer(context, makeEvent),
): Promise<Sent | undefined> {
  const { partition, commit } = pending;
  const subset = await subsetFor(context, driver, pending);
  const sent = subset && (await transferCommit(context, driver, pending, subset, send).catch(unlessGone));
  if (!sent) await context.queues.deserialize.send([{ partition: partition.id, txid: commit.txid, rebuild: commit.n }]);
  return sent;
}

async function subsetFor(context: Context, driver: SinkDriver, pending: Pending): Promise<CommitSubset | undefined> {
  const { partition, commit, superseded } = pending;
  const from = (rows?: StagedRows): Promise<CommitSubset> | undefined =>
    rows && subsetOf(context, sinkOf(context, driver), pending, rows);
  const isWanted = commit.members.length === 0 || commit.members.some((member) => !superseded.has(member));
  if (!isWanted) return from(withoutRows(commit));
  const subset = await from((await stagedRows(context, partition, commit, driver.encoderId)).rows);
  if (subset?.file?.encoder === undefined || hasAllRows(subset, commit)) return subset;
  // Only tablets can be cut down to some of the members.
  return from((await stagedRows(context, partition, commit)).rows);
}

const hasAllRows = ({ members, superseded }: CommitSubset, { tallies }: Commit): boolean =>
  tallies.every(({ member, rows }) => rows === 0 || (members.includes(member) && !superseded.includes(member)));

const sinkOf = ({ sinks }: Context, driver: SinkDriver): SinkRef =>
  sinks.find(({ name }) => name === driver.name) as SinkRef;

const withoutRows = ({ members }: Commit): StagedRows => ({ tallies: [], failures: [], superseded: members });

function unlessGone(error: unknown): undefined {
  if (!(error instanceof StagedFileGone)) throw error;
}

async function transferCommit(
  context: Context,
  driver: SinkDriver,
  pending: Pending,
  subset: CommitSubset,
  send: Send,
): Promise<Sent> {
  const { partition, epoch, commit } = pending;
  const { txid, n, ends } = commit;
  const sink = sinkOf(context, driver);
  const schema = await context.ledger.schemas.get(commit.schema);
  const casts = await castsOf(context, pending, schema, driver.rules);
  const info = await commitInfoOf(context, sink, pending, subset, withOverrides(schema.columns, casts));
  const rescued = new Set<string>();
  const cast = (tablet: Tablet): Tablet => castTablet(tablet, casts, (column) => rescued.add(column));
  const reasons = new Map<number, string>();
  if (info.rowCount > 0)
    await reserveDestination(context, driver, sink, info.columns.slice(0, -LINEAGE_COLUMNS.length));
  let [attempts, isDuplicate] = [0, false];
  // A retry may only have found what the first attempt wrote.
  const markDuplicate = (): void => {
    isDuplicate = attempts === 1;
  };
  const warn = (message: string): void =>
    context.report({ kind: 'warning', sink: sink.name, message: `sink ${sink.name} ${message}` });
  if (info.rowCount > 0 || info.objects.length > 0) {
    await send(() => {
      attempts++;
      reasons.clear();
      return { ...fileEvent(context.staging, subset, info, reasons, cast), markDuplicate, warn };
    }, info);
  }
  if (rescued.size > 0) {
    warn(
      `got integers that a double would round in _rescued, since their column was widened after they were read: ${[...rescued].join(', ')}`,
    );
  }
  const key = (): string => rejectsKey(context, partition.id, `refused-${txid}-${n}`);
  const stored = reasons.size > 0 ? await storeRefusedRows(context, key(), subset, info.id, reasons) : undefined;
  const written = subset.tallies.filter(({ member }) => !subset.superseded.includes(member));
  const counts = written.map(({ member, rows }) => ({
    member,
    rows,
    refused: stored?.byMember.get(member) ?? 0,
  }));
  const receipt = {
    txid,
    n,
    at: context.clock.now(),
    epoch: epochOf(epoch),
    ends,
    counts,
    refused: stored?.refused,
    isReplacing: driver.isReplacing || undefined,
    failures: subset.failures,
  };
  return { receipt, isDuplicate, objects: info.objects };
}

async function commitInfoOf(
  { ledger, newId }: Context,
  sink: SinkRef,
  { partition, commit }: Pending,
  subset: CommitSubset,
  columns: readonly Column[],
): Promise<CommitInfo> {
  const [id, members] = await Promise.all([ledger.commitId(partition, commit, newId), ledger.members(partition)]);
  const objectOf = (member: number): CommitObject[] => {
    const { uri, version, size, time, generation, supersedesBelow, isRemoval } = members[member];
    // A stream replaces nothing, not even the one that had its name before.
    if (isStream(members[member]) || (isRemoval && !sink.hasGenerations)) return [];
    const isSuperseded = subset.superseded.includes(member);
    const order = generation && sink.hasGenerations ? { generation, supersedesBelow, isRemoval } : undefined;
    return [{ uri, version, size, time, ...order, ...(isSuperseded && { isSuperseded }) }];
  };
  // A retry can hold several ranges of one object.
  const objects = new Map(subset.members.flatMap(objectOf).map((object) => [identityOf(object), object]));
  return {
    id,
    columns: [...columns, ...LINEAGE_COLUMNS],
    rowCount: subset.tallies.reduce((sum, tally) => sum + tally.rows, 0),
    objects: [...objects.values()],
    ledgerId: await ledger.id(newId),
  };
}

function fileEvent(
  staging: Blobs,
  subset: CommitSubset,
  commit: CommitInfo,
  reasons: Map<number, string>,
  cast: (tablet: Tablet) => Tablet,
): FileEvent {
  const { file } = subset;
  const readers: AsyncGenerator<unknown>[] = [];
  function opened<Item>(reader: AsyncGenerator<Item>): AsyncGenerator<Item> {
    readers.push(reader);
    return reader;
  }
  async function* read(): AsyncGenerator<Tablet> {
    for await (const { tablet } of tabletsOf(staging, subset)) yield withColumns(cast(tablet), commit.columns);
  }
  return {
    kind: 'file',
    commit,
    tablets: () => opened(read()),
    ...(file?.encoder !== undefined && { encoded: () => opened(readEncodedFiles(staging, file)) }),
    refuse(row, reason) {
      if (!Number.isInteger(row) || row < 0 || row >= commit.rowCount)
        throw new RangeError(`the sink refused row ${row} of ${commit.rowCount}`);
      reasons.set(row, reason);
    },
    async close() {
      for (const reader of readers) await reader.return(undefined);
    },
  };
}
