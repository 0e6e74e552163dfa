import { UsageError } from '../../../base/errors.ts';
import { type Column, foldName, isRespelt } from '../../../columns/schema.ts';
import { selectRows } from '../../../columns/select-rows.ts';
import { isNullAt, type Tablet } from '../../../columns/tablet.ts';
import { type Divider, divideRows } from '../../files/partitions/grouping.ts';
import { type GroupedTablet, splitTablets } from '../../files/partitions/split.ts';
import { Uploads } from '../../files/uploads.ts';
import { encodeLeaves } from '../../parquet/file.ts';
import { DATA, type DataFile } from '../manifests/data-file.ts';
import { fieldFor } from '../metadata/columns.ts';
import { type PartitionColumn, writablePartitionColumnsOf } from '../metadata/partitioning.ts';
import { folderOf } from '../metadata/table-metadata.ts';
import { icebergTypeOf, valueFromBytes, valueToBytes } from '../metadata/types.ts';
import type { Table } from '../storage/table.ts';
import { castTablet, type Target, targetOf } from './cast.ts';
import { leafFor } from './leaves.ts';
import { type LineageTest, rowsIn, runsOf } from './live-rows.ts';
import { Metrics } from './metrics.ts';
import { transformed } from './transforms.ts';

/** In a partition's key, whose other parts are hex. */
const NULL_PART = 'null';

export interface WriteOptions {
  /** The files are named `<name>-<number>.parquet`, so it must be unique to the attempt. */
  readonly name: string;
  /** Where rows wait while another partition's file is written. */
  readonly temporaryDirectory: string;
}

export interface Rows {
  readonly columns: readonly Column[];
  readonly tablets: AsyncIterable<Tablet>;
  /** @default all rows are kept */
  readonly keep?: LineageTest;
  /** Gets each row, counted from 0, that has a null where the table requires a value. */
  refuse(row: number, reason: string): void;
}

/** Writes one data file for each partition of the rows. The table must need no `planColumns` for their columns. */
export async function writeDataFiles(table: Table, rows: Rows, options: WriteOptions): Promise<DataFile[]> {
  const types = rows.columns.map(({ type }) => icebergTypeOf(type));
  const targets = rows.columns.map((column) => {
    const field = fieldFor(table.metadata, column);
    if (!field) throw new UsageError(`the table has no column that can hold "${column.name}", a ${column.type}`);
    return targetOf(foldName(column.name), field);
  });
  const respelt = [...targets.keys()].filter((i) => isRespelt(rows.columns[i].type, targets[i].type));
  async function* accepted(): AsyncIterable<Tablet> {
    let firstRow = 0;
    for await (const tablet of rows.tablets) {
      const kept = rows.keep && rowsIn(runsOf(tablet), rows.keep);
      const cast = castTablet(kept ? selectRows(tablet, kept) : tablet, types, targets);
      yield withoutUnfit(cast, targets, (row, why) => rows.refuse(firstRow + (kept?.[row] ?? row), why), respelt);
      firstRow += tablet.rowCount;
    }
  }
  return writeTargets(table, targets, accepted(), options);
}

/** Leaves out the rows with a null in a required field, or with a value in one of the columns that are `respelt`. */
export function withoutUnfit(
  tablet: Tablet,
  targets: readonly Target[],
  refuse: Rows['refuse'],
  respelt: readonly number[] = [],
): Tablet {
  const { columns } = tablet;
  const withNulls = [...targets.keys()].filter((i) => targets[i].field.required && columns[i].nullCount > 0);
  if (withNulls.length === 0 && respelt.length === 0) return tablet;
  const kept: number[] = [];
  for (let row = 0; row < tablet.rowCount; row++) {
    const lacking = withNulls.find((i) => isNullAt(columns[i], row));
    const changed = respelt.find((i) => !isNullAt(columns[i], row));
    if (lacking !== undefined)
      refuse(row, `column "${targets[lacking].field.name}" is null, and the table requires a value`);
    else if (changed !== undefined) refuse(row, respeltReason(targets[changed].field.name));
    else kept.push(row);
  }
  return selectRows(tablet, kept);
}

const respeltReason = (name: string): string =>
  `column "${name}" is a string in the table, and was read as a number or a time, which loses its spelling; declare it as string in columns, and reload the file`;

/** Writes tablets that already have the targets' types, under the table's default spec. */
export async function writeTargets(
  { io, metadata }: Table,
  targets: readonly Target[],
  tablets: AsyncIterable<Tablet>,
  { name, temporaryDirectory }: WriteOptions,
): Promise<DataFile[]> {
  const columns = writablePartitionColumnsOf(metadata);
  const files: DataFile[] = [];
  await using uploads = new Uploads(io);
  for await (const part of splitTablets(byPartition(tablets, targets, columns), targets, temporaryDirectory)) {
    const path = `${folderOf(metadata, 'data')}/${name}-${files.length}.parquet`;
    const metrics = new Metrics(targets);
    await uploads.add(path, encode(part.tablets, targets, metrics));
    const values = part.folder.split('/');
    files.push({
      content: DATA,
      file_path: path,
      file_format: 'PARQUET',
      spec_id: metadata['default-spec-id'],
      partition: columns.map(({ type }, i) =>
        values[i] === NULL_PART ? null : valueFromBytes(type, Buffer.from(values[i], 'hex')),
      ),
      ...metrics.result(),
    });
  }
  await uploads.finish();
  return files;
}

async function* encode(
  tablets: AsyncIterable<Tablet>,
  targets: readonly Target[],
  metrics: Metrics,
): AsyncIterable<Uint8Array> {
  async function* counted(): AsyncIterable<Tablet> {
    for await (const tablet of tablets) {
      metrics.addTablet(tablet);
      yield tablet;
    }
  }
  const fields = targets.map(({ field }) => field);
  const chunks = encodeLeaves(counted(), fields.map(leafFor), {
    // Spark's vectorized reader fails on them.
    avoidsDeltas: true,
    keyValues: [{ key: 'iceberg.schema', value: JSON.stringify({ type: 'struct', fields }) }],
    onRowGroup: (group) => metrics.addRowGroup(group),
  });
  for await (const chunk of chunks) {
    metrics.fileBytes += chunk.length;
    yield chunk;
  }
}

async function* byPartition(
  tablets: AsyncIterable<Tablet>,
  targets: readonly Target[],
  columns: readonly PartitionColumn[],
): AsyncGenerator<GroupedTablet, undefined> {
  const sources = columns.map((column) => targets.findIndex(({ field }) => field.id === column['source-id']));
  for await (const tablet of tablets) {
    if (tablet.rowCount === 0) continue;
    yield {
      tablet,
      groups: divideRows(
        tablet.rowCount,
        columns.map((column, i) => dividerOf(column, tablet, sources[i])),
      ),
    };
  }
}

function dividerOf({ transform, type }: PartitionColumn, { columns }: Tablet, source: number): Divider {
  if (source < 0 || transform === 'void') return { vector: columns[0], codeOf: () => 0, nameOf: () => `${NULL_PART}/` };
  const vector = columns[source];
  const { codeOf, valueAt } = transformed(transform, vector);
  const nameOf: Divider['nameOf'] = (row, code) =>
    `${code === null ? NULL_PART : valueToBytes(type, valueAt(row)).toString('hex')}/`;
  return { vector, codeOf, nameOf };
}
