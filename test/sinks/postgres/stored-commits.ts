import { commitOf } from '../../../shared/testing/index.ts';

const SCHEMA = { Op: 'string', at: 'int64', id: 'int64', note: 'string' };

/** A commit of `[Op, at, id, note]`. */
export function changesOf(name, object, rows) {
  const tablets = [rows.map(([Op, at, id, note]) => ({ Op, at, id, note }))];
  return { ...commitOf({ id: `ledger-${name}`, schema: SCHEMA, tablets, object }), ledgerId: 'ledger' };
}

export const versionOf = (generation) => ({
  uri: 's3://drop/a.csv',
  version: `v${generation}`,
  // Against the generations, so that only they can give the order.
  time: 10 - generation,
  generation,
  supersedesBelow: generation,
});

export const logFile = (name) => ({ uri: `s3://drop/${name}.csv`, version: 'v1', time: 1 });

/** What was sent to make the fixtures `postgres.sql`. */
export const STORED = {
  replaced: {
    options: { table: 'stored_files' },
    onOverwrite: 'replace',
    commits: [
      changesOf('a1', versionOf(1), [['I', 1, 1, 'first']]),
      changesOf('a2', versionOf(2), [
        ['I', 1, 1, 'second'],
        ['I', 1, 2, 'a \0 is refused'],
      ]),
    ],
  },
  upserted: {
    options: {
      table: 'stored_changes',
      upsert: { key: 'id', versionColumn: 'at', deleteWhen: { column: 'Op', equals: 'D' } },
    },
    onOverwrite: 'append',
    commits: [
      changesOf('b', logFile('b'), [
        ['I', 5, 1, 'kept'],
        ['D', 5, 2, null],
      ]),
    ],
  },
};
