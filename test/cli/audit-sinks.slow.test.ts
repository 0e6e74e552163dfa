import { copyFileSync, readFileSync, renameSync, rmSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startPglite } from '../sinks/postgres/pglite.ts';
import { connect } from '../sinks/postgres/support.ts';
import { zipOf } from '../support/archives.ts';
import { workspace } from '../support/cli.ts';

const FILES = { 'in/orders_1.csv': 'id,region\n1,eu\n2,us\n3,eu\n', 'in/customers_1.csv': 'name,age\nAda,36\nBo,7\n' };

async function auditOf(space, ...flags) {
  const { status, stdout } = await space.penstock('audit', '--sinks', '--json', ...flags);
  return { status, sinks: JSON.parse(stdout).destinations };
}

describe.each(['parquet', 'jsonl'])('%s', (format) => {
  const run = (space, ...flags) =>
    space.penstock('run', 'in', '--to', 'out', '--to-format', format, '--workers', '1', ...flags);

  test('finds a deleted, a damaged and a copied file in their table, and its advice repairs them', async () => {
    const space = workspace(FILES);
    await run(space, '--table-from', '^([a-z]+)_');
    const [file] = space.filesIn('out/orders', format);
    expect(await auditOf(space)).toMatchObject({
      status: 0,
      sinks: [
        { table: 'customers', result: 'matches', rows: 2 },
        { table: 'orders', result: 'matches', rows: 3 },
      ],
    });

    copyFileSync(file, space.path(`out/orders/copy.${format}`));
    expect((await auditOf(space, '--only', 'orders')).sinks).toMatchObject([
      { differences: [{ expected: 3, found: 6 }] },
    ]);
    rmSync(space.path(`out/orders/copy.${format}`));

    truncateSync(file, readFileSync(file).length - 9);
    rmSync(space.path('out/customers'), { recursive: true });
    const { status, stdout } = await space.penstock('audit', '--sinks');
    expect(status).toBe(1);
    expect(stdout).toMatch(/orders_1.csv .*0 rows there, 3 in the ledger \(3 missing\)\n.*is damaged/);
    const repairs = [...stdout.matchAll(/run: penstock (replay .*)/g)];
    expect(repairs).toHaveLength(2);
    for (const [, command] of repairs) await space.penstock(...command.split(' '));
    expect((await auditOf(space)).status).toBe(0);
  });
});

test('the advice for missing rows does not double those of a compacted file', async () => {
  const space = workspace({ 'in/a.csv': 'id,n\n1,5\n2,6\n' });
  await space.penstock('run', 'in', '--to', 'out', '--to-format', 'jsonl', '--batch-bytes', '1', '--workers', '1');
  const [kept, lost] = space.filesIn('out', 'jsonl');
  renameSync(kept, space.path('out/compacted.jsonl'));
  rmSync(lost);
  expect((await space.penstock('audit', '--sinks')).stdout).toMatch(/first move away any files that you compacted/);
  renameSync(space.path('out/compacted.jsonl'), space.path('compacted.jsonl'));
  await space.penstock('replay', '--sink', 'jsonl');
  expect(await auditOf(space)).toMatchObject({ status: 0, sinks: [{ rows: 2 }] });
});

test('counts archive entries and partition folders, and tells another ledger from this one', async () => {
  const zip = await zipOf({ 'a.csv': 'id,region\n4,eu\n', 'b#c.csv': 'id,region\n5,us\n' });
  const space = workspace({ 'in/a.csv': FILES['in/orders_1.csv'], 'in/b.zip': zip, 'more/c.csv': 'id,region\n6,eu\n' });
  const run = (...args) => space.penstock('run', ...args, '--to', 'out', '--partition-by', 'region', '--workers', '1');
  await run('in', '--state', 'ours');
  await run('more', '--state', 'theirs');
  expect(await auditOf(space, '--state', 'ours')).toMatchObject({
    status: 0,
    sinks: [{ files: 2, rows: 5, otherRows: 1 }],
  });
  await run('in/a.csv', '--state', 'theirs');
  expect(await auditOf(space, '--state', 'ours')).toMatchObject({
    status: 1,
    sinks: [{ differences: [{ expected: 3, found: 6, ofOtherLedgers: 3 }] }],
  });
  expect(await auditOf(space, '--state', 'ours', '--prefix', 'in/b')).toMatchObject({
    status: 0,
    sinks: [{ files: 1, rows: 2, otherRows: 0 }],
  });
});

test('a time window compares only its own files', async () => {
  const space = workspace({ 'in/old.csv': 'id\n1\n' });
  const run = () => space.penstock('run', 'in', '--to', 'out', '--workers', '1');
  utimesSync(space.path('in/old.csv'), 1, 1);
  await run();
  rmSync(space.filesIn('out', '.parquet')[0]);
  space.write({ 'in/new.csv': 'id\n2\n3\n' });
  await run();
  expect(await auditOf(space, '--since', '2000-01-01')).toMatchObject({ status: 0, sinks: [{ files: 1, rows: 2 }] });
  expect(await auditOf(space, '--until', '2000-01-01')).toMatchObject({
    status: 1,
    sinks: [{ differences: [{ expected: 1, found: 0 }] }],
  });
});

test('PostgreSQL: a replaced version has no rows, and deleted rows and a dropped table show', async () => {
  const database = await startPglite();
  const client = await connect(database.url);
  onTestFinished(() => client.end().then(database.stop));
  const space = workspace({ 'in/orders_1.csv': FILES['in/orders_1.csv'] });
  const run = (...flags) => space.penstock('run', 'in', '--to', database.url, '--workers', '1', ...flags);
  const byTable = ['--table-from', '^([a-z]+)_', '--on-overwrite', 'replace', '--state', 'rows'];
  utimesSync(space.path('in/orders_1.csv'), 1, 1);
  await run(...byTable);
  writeFileSync(space.path('in/orders_1.csv'), 'id,region\n1,eu\n2,eu\n');
  await run(...byTable);
  const audit = (...flags) => auditOf(space, '--state', 'rows', ...flags);
  expect(await audit()).toMatchObject({ status: 0, sinks: [{ files: 1, rows: 2 }] });
  // The window holds only the version that was replaced.
  expect(await audit('--until', '2000-01-01')).toMatchObject({ status: 0, sinks: [{ files: 1, rows: 0 }] });

  await client.query('DELETE FROM orders WHERE id = 1');
  const { status, sinks } = await audit();
  expect([status, sinks[0].differences]).toMatchObject([1, [{ expected: 2, found: 1 }]]);
  expect(sinks[0].messages.at(-1)).toContain('penstock_commits');
  await client.query('DROP TABLE orders');
  expect(await audit()).toMatchObject({ status: 1, sinks: [{ problems: ['the table orders does not exist'] }] });

  await run('--table', 'latest', '--upsert-key', 'region', '--state', 'upsert');
  expect(await auditOf(space, '--state', 'upsert')).toMatchObject({
    status: 0,
    sinks: [{ result: 'unchecked', messages: [expect.stringContaining('upsert')] }],
  });
});

test('HTTP names each table, and says that it cannot count', async () => {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(`${request.url} ${request.headers['penstock-table']}`);
    request.resume().on('end', () => response.end());
  });
  await new Promise((done) => server.listen(0, '127.0.0.1', done));
  onTestFinished(() => server.close());
  const space = workspace(FILES);
  const url = `http://127.0.0.1:${server.address().port}/rows/{table}`;
  await space.penstock('run', 'in', '--to', url, '--table-from', '^([a-z]+)_', '--workers', '1');
  expect(requests.sort()).toEqual(['/rows/customers customers', '/rows/orders orders']);
  expect(await auditOf(space, '--only', 'orders')).toMatchObject({ status: 0, sinks: [{ result: 'unchecked' }] });
  expect(await space.penstock('audit', '--sinks', '--to', `${url}/other`)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('writes elsewhere'),
  });
});
