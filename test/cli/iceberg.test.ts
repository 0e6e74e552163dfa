import { expect, test } from 'vitest';
import { FolderCatalog } from '../../shared/sinks/iceberg/catalogs/folder.ts';
import { readTable } from '../sinks/iceberg/read-back.ts';
import { io } from '../sinks/iceberg/support.ts';
import { workspace } from '../support/cli.ts';

function lake(files) {
  const space = workspace(files);
  const command = (...args) => space.penstock(...args, '--state', 'state');
  return {
    ...space,
    command,
    run: (...flags) => command('run', 'in', '--to', 'out', '--to-format', 'iceberg', '--workers', '1', ...flags),
    read: (table, ...names) => readTable({ folder: space.path(table) }, ...names),
  };
}

test('a table is loaded, widened, corrected and compacted, and another reader sees each row once', async () => {
  const { run, command, write, read } = lake({ 'in/a.csv': 'id,price\n1,10\n', 'in/b.csv': 'id,price\n2,20\n' });
  const flags = ['--on-overwrite', 'replace', '--on-type-change', 'widen'];
  expect(await run(...flags)).toMatchObject({ status: 0 });
  write({ 'in/a.csv': 'id,price,note\n1,10.5,fixed\n', 'in/c.csv': 'id,price\n3,30\n' });
  expect(await run(...flags)).toMatchObject({ status: 0 });
  expect(await read('out', 'price', 'note')).toEqual([
    [10.5, 'fixed'],
    [20, null],
    [30, null],
  ]);
  expect(await command('remove', 'in/c.csv')).toMatchObject({ status: 0 });
  expect(await command('compact')).toMatchObject({ status: 0, stdout: expect.stringContaining('as 1 file') });
  expect(await read('out', 'price')).toEqual([[10.5], [20]]);
  expect(await command('audit', '--sinks')).toMatchObject({ status: 0, stdout: expect.stringContaining('2 rows of') });
});

test('each table has its own folder, and a partition column keeps its type with a warning', async () => {
  const { run, command, write, read } = lake({ 'in/x/a.csv': 'id,n\n1,10\n', 'in/y/a.csv': 'id,n\n2,20\n' });
  const flags = ['--table-from', '^([a-z])/', '--on-type-change', 'widen'];
  expect(await run(...flags, '--partition-by', 'bucket:4:n')).toMatchObject({ status: 0 });
  write({ 'in/x/b.csv': 'id,n\n3,1.5\n' });
  expect(await run(...flags)).toMatchObject({ stderr: expect.stringContaining('keeps column "n" as int64') });
  expect(await read('out/x', 'n', '_rescued')).toEqual([
    [10n, null],
    [null, '{"n":1.5}'],
  ]);
  expect(await read('out/y', 'n')).toEqual([[20n]]);
  const strict = await command('audit', '--sinks', '--strict');
  expect(strict).toMatchObject({ status: 1, stdout: expect.stringContaining('in/x/b.csv has 1 row with values') });
  const { sinks } = JSON.parse((await command('compact', '--json')).stdout);
  expect(sinks).toMatchObject([{ table: 'x' }, { table: 'y' }]);
});

test('a strict audit finds an integer that widening moved to _rescued, until its file is reloaded', async () => {
  const { run, command, write, read } = lake({ 'in/a.csv': 'id,n\n1,9007199254740993\n2,5\n' });
  await run('--on-type-change', 'widen');
  write({ 'in/b.csv': 'id,n\n3,1.5\n' });
  await run('--on-type-change', 'widen');
  const { status, stdout } = await command('audit', '--sinks', '--strict', '--json');
  expect({ status, ...JSON.parse(stdout) }).toMatchObject({
    status: 1,
    shortfalls: [{ kind: 'rescuedBySink', count: 1 }],
    destinations: [{ result: 'matches', rescues: [{ uri: expect.stringMatching(/a\.csv$/), rows: 1 }] }],
  });
  await command('reload', 'in/a.csv', '--columns', 'n:string');
  expect(await read('out', 'n')).toEqual([['9007199254740993'], ['5'], ['1.5']]);
  expect(await command('audit', '--sinks', '--strict')).toMatchObject({ status: 0 });
}, 120_000);

test('a number is not respelt for a column that became text', async () => {
  const { run, command, write, read } = lake({ 'in/a.csv': 'id,code\n1,1.5\n' });
  await run();
  await command('reload', '--all', '--columns', 'code:string');
  write({ 'in/b.csv': 'id,code\n2,1.10\n3,\n' });
  expect(await run()).toMatchObject({ status: 3, stderr: expect.stringContaining('declare it as string') });
  expect(await read('out', 'code')).toEqual([['1.5'], [null]]);
  await command('reload', 'in/b.csv', '--columns', 'code:string');
  expect(await read('out', 'code')).toEqual([['1.5'], ['1.10'], [null]]);
});

test('plain files are not written into a table, nor a table among plain files', async () => {
  const { run, command } = lake({ 'in/a.csv': 'id\n1\n' });
  await run();
  const forgotten = await command('run', 'in', '--to', 'out');
  expect(forgotten).toMatchObject({ status: 2, stderr: expect.stringContaining('add --to-format iceberg') });
  const other = lake({ 'in/a.csv': 'id\n1\n' });
  await other.command('run', 'in', '--to', 'out', '--partition-by', 'id');
  expect(await other.run()).toMatchObject({ status: 2, stderr: expect.stringContaining('holds plain files') });
}, 120_000);

test("the audit's advice deletes the rows that a rollback brought back", async () => {
  const { run, command, write, read, path } = lake({ 'in/a.csv': 'id\n1\n', 'in/b.csv': 'id\n2\n' });
  const catalog = new FolderCatalog(path('out'), io);
  await run('--on-overwrite', 'replace');
  const { main } = (await catalog.load()).metadata.refs;
  await command('remove', 'in/b.csv');
  write({ 'in/a.csv': 'id\n30\n' });
  await run('--on-overwrite', 'replace');
  await catalog.commit(await catalog.load(), [{ action: 'set-snapshot-ref', 'ref-name': 'main', ...main }]);
  expect(await read('out', 'id')).toEqual([[1n], [2n]]);
  expect(await command('audit', '--sinks')).toMatchObject({ status: 1, stdout: expect.stringContaining('rollback') });
  await command('reload', 'in/a.csv', 'in/b.csv');
  await command('remove', 'in/b.csv');
  expect(await read('out', 'id')).toEqual([[30n]]);
  expect(await command('audit', '--sinks')).toMatchObject({ status: 0 });
}, 120_000);

test('what Iceberg cannot do is refused, and so is compacting plain Parquet', async () => {
  const { run, command } = lake({ 'in/a.csv': 'id\n1\n' });
  const refusal = (text) => ({ status: 2, stderr: expect.stringContaining(text) });
  expect(await run('--ordered')).toMatchObject(refusal('cannot be ordered'));
  expect(await run('--partition-by', 'bucket:id')).toMatchObject(refusal('bucket:16:column'));
  await command('run', 'in', '--to', 'plain');
  expect(await command('compact')).toMatchObject(refusal('no Iceberg table'));
});
