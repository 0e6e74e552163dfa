import { UsageError } from '../../../base/errors.ts';
import { MiB } from '../../../base/limits.ts';
import { selectRows } from '../../../columns/select-rows.ts';
import type { Tablet } from '../../../columns/tablet.ts';
import { type DataFile, partitionKeyOf } from '../manifests/data-file.ts';
import { bindingsOf } from '../metadata/columns.ts';
import { schemaOf, type TableMetadata } from '../metadata/table-metadata.ts';
import { tabletTypeOf, typeOf } from '../metadata/types.ts';
import type { Table } from '../storage/table.ts';
import { type Target, targetOf } from './cast.ts';
import { type InputFile, type LineageTest, readLiveRows, rowsIn } from './live-rows.ts';
import { type WriteOptions, withoutUnfit, writeTargets } from './write.ts';

/** Files of one partition are joined up to about this size. */
export const TARGET_FILE_BYTES = 128 * MiB;

export interface RewriteOptions extends WriteOptions {
  /** @default all rows are kept */
  readonly keep?: LineageTest;
}

/**
 * Writes the live rows of these files anew, under the table's schema and default spec, and returns the files that
 * take their place. Throws a `UsageError` rather than lose a value or bring back a deleted row.
 */
export async function rewriteFiles(
  table: Table,
  files: readonly InputFile[],
  options: RewriteOptions,
): Promise<DataFile[]> {
  const { keep = () => true } = options;
  const targets = everyTargetOf(table.metadata);
  async function* keptRows(bin: readonly InputFile[]): AsyncIterable<Tablet> {
    for (const file of bin) {
      for await (const { tablet, runs } of readLiveRows(table, file, targets, { mustBeWhole: true })) {
        const rows = rowsIn(runs, keep);
        if (rows.length === 0) continue;
        yield withoutUnfit(
          rows.length === tablet.rowCount ? tablet : selectRows(tablet, rows),
          targets,
          (_, reason) => {
            throw new UsageError(`${file.file_path} cannot be rewritten: ${reason}`);
          },
        );
      }
    }
  }
  const written: DataFile[][] = [];
  for (const bin of binsOf(files)) {
    written.push(
      await writeTargets(table, targets, keptRows(bin), { ...options, name: `${options.name}-${written.length}` }),
    );
  }
  return written.flat();
}

function everyTargetOf(metadata: TableMetadata): Target[] {
  const names = new Map(
    bindingsOf(metadata)
      .values()
      .map(({ name, field }) => [field.id, name]),
  );
  const primitives = schemaOf(metadata).fields.filter((field) => tabletTypeOf(typeOf(field)));
  return primitives.map((field) => targetOf(names.get(field.id) ?? '', field));
}

function binsOf(files: readonly InputFile[]): InputFile[][] {
  const bins: InputFile[][] = [];
  for (const partition of Map.groupBy(files, partitionKeyOf).values()) {
    let size = Infinity;
    for (const file of partition) {
      size += file.file_size_in_bytes;
      if (size <= TARGET_FILE_BYTES) bins[bins.length - 1].push(file);
      else {
        bins.push([file]);
        size = file.file_size_in_bytes;
      }
    }
  }
  return bins;
}
