import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { explain, isBadUsage } from '../../cli/output/errors.ts';
import { oneLine, shellWord } from '../../cli/output/text.ts';
import { duplicateLines, rowCounts } from '../../cli/runner/headline.ts';
import { RunLog } from '../../cli/runner/run-log.ts';
import { newStatus } from '../../shared/ledger/status/object-status.ts';
import { until, workspace } from '../support/cli.ts';

const TO_JSONL = ['--to', 'out', '--to-format', 'jsonl'];
const RUN = ['run', 'in', ...TO_JSONL];

/** A pipeline file whose sink calls `before(event)` ahead of each commit. */
const pipelineWith = (before) => `
  import * as fs from 'node:fs';
  import { definePipeline, jsonl, local } from 'penstock';
  const out = { ...jsonl({ to: 'out' }), async create() {
    const sink = await jsonl().create();
    const transfer = sink.transfer.bind(sink);
    return Object.assign(sink, { transfer: (event) => ((${before})(event), transfer(event)) });
  } };
  export default definePipeline({ name: 'p', source: local('in'), sinks: { out } });`;

describe('--watch', () => {
  test('outlasts a missing folder, and reports rescued values and failures as they happen', async () => {
    const { start, write, path, rowsIn } = workspace({ 'in/a.csv': 'id,n\n1,1\n' });
    const { child, output, ended } = start(...RUN, '--schema', 'id:int32,n:int32', '--watch');
    const said = (text) => until(() => output.stderr.includes(text) || child.exitCode !== null);
    await said('Watching');
    renameSync(path('in'), path('away'));
    await said('Still watching');
    write({ 'away/b.csv': 'id,n,extra\n2,1,x\n', 'away/c.csv.gz': Buffer.from([0x1f, 0x8b, 8, 0]) });
    renameSync(path('away'), path('in'));
    await said('2 rows delivered');
    expect(child.exitCode).toBeNull();
    expect(output.stderr).toMatch(/no such file.*\nThe source is back.\nin\/c.csv.gz failed: .*\n.*1 value of extra/);
    child.kill('SIGINT');
    await ended;
    expect(rowsIn('out').map(({ id }) => id)).toEqual([1, 2]);
  });

  test('loads a file that was missing when it was read, once it returns', async () => {
    const { start, path, rowsIn, penstock } = workspace({
      'in/a.csv': 'id,n\n1,1\n',
      'p.ts': `
        import { existsSync, renameSync } from 'node:fs';
        import { isMainThread } from 'node:worker_threads';
        import { definePipeline, jsonl, local } from 'penstock';
        if (!isMainThread && !existsSync('is-back') && existsSync('in')) renameSync('in', 'away');
        export default definePipeline({ name: 'p', source: local('in'), sinks: { out: jsonl({ to: 'out' }) } });`,
    });
    const { child, output, ended } = start('run', '--pipeline', 'p.ts', '--watch', '--workers', '1');
    await until(() => output.stderr.includes('deleted or moved'));
    writeFileSync(path('is-back'), '');
    renameSync(path('away'), path('in'));
    await until(() => output.stderr.includes('1 row delivered'));
    child.kill('SIGINT');
    expect([(await ended).status, rowsIn('out').length, (await penstock('audit')).status]).toEqual([0, 1, 0]);
  });
});

test('status and audit remark on rescued values and on a file with only rejects', async () => {
  const { penstock } = workspace({ 'in/a.csv': 'id,extra\n1,x\n2,y\n', 'in/b.csv': 'id,extra\nbad,\n' });
  await penstock(...RUN, '--schema', 'id:int32');
  for (const command of ['status', 'audit']) {
    const { status, stdout } = await penstock(command);
    expect(status).toBe(0);
    expect(stdout).toContain('in/a.csv: 2 values did not fit the schema, and went to the _rescued column.');
    expect(stdout).toContain('in/b.csv: every record was rejected (1), so no row arrived. See: penstock rejects');
  }
});

test('counts distinguish files from versions, and loading from replaying', async () => {
  const { penstock, write } = workspace({
    'in/a.csv': 'id,n\n1,1\n3000000000,1\n',
    'in/b.csv': 'id,n\n2,1\n',
    'in/c.csv': 'id,n\n3,1\n',
  });
  await penstock(...RUN, '--schema', 'id:int32,n:int32');
  const reread = await penstock('replay', '--rejects', '--schema', 'id:int64,n:int32', '--json');
  expect(reread.stderr).toMatch(/^Read 1 reject of 1 file again in [\d.]+ s: 1 row delivered\.\n/);
  expect(JSON.parse(reread.stdout).objectsLoaded).toBe(1);
  expect((await penstock('replay', '--sink', 'jsonl')).stderr).toMatch(/^Replayed 3 files in .*: 4 rows delivered/);
  write({ 'in/b.csv': 'id,n\n4,1\n' });
  await penstock(...RUN);
  expect((await penstock('status')).stdout).toContain('3 files (4 versions): 4 loaded');
});

test('a replay of refused rows says that it resent them', async () => {
  const { penstock } = workspace({ 'in/a.csv': `id,k\n1,${'x'.repeat(300)}\n`, 'in/b.csv': 'id,k\n2,y\n' });
  await penstock(...RUN, '--partition-by', 'k');
  expect((await penstock('replay', '--rejects')).stderr).toMatch(
    /^Resent the refused rows of 1 file in [\d.]+ s: 0 rows delivered, 1 rejected\./,
  );
});

test('the replay that is advised for an undelivered file names the state folder', async () => {
  const { penstock } = workspace({ 'in/a.csv': 'id,n\n1,1\n' });
  const advice = 'see: penstock replay --sink jsonl --state kept\n';
  await penstock('run', 'in', '--to', 'lake', '--state', 'kept');
  expect((await penstock(...RUN, '--state', 'kept')).stderr).toContain(advice);
  for (const command of [['audit'], ['status'], ['status', 'in/a.csv']])
    expect((await penstock(...command, '--state', 'kept')).stdout).toContain(advice);
});

test('rows that a sink already had are not counted as delivered, and only a replay says more of it', () => {
  const log = new RunLog();
  const receipt = { kind: 'receipt', partition: 'p', txid: 1, n: 1, sink: 'db', refused: 0 } as const;
  log.add({ ...receipt, rows: 6, isDuplicate: true });
  log.add({ ...receipt, rows: 1, n: 2 });
  expect(rowCounts(log)).toBe('1 row delivered');
  log.add({ ...receipt, rows: 7, sink: 'lake' });
  expect(rowCounts(log)).toBe('1 row delivered to db, 7 rows delivered to lake');
  const files = [newStatus({ uri: 'a', version: '1', time: 0 }, 'loaded', [])];
  const none = { load: [], reread: [], offer: [], redeliver: [] };
  expect([duplicateLines(log, { ...none, load: files }), duplicateLines(log, { ...none, redeliver: files })]).toEqual([
    ['Sink db already had 6 more rows from an earlier attempt, so nothing was written twice.'],
    [expect.stringContaining('Sink db already had the commits of 6 rows, and wrote none of them again.')],
  ]);
});

describe('a commit that the sink already had', () => {
  const files = (isDuplicate) => ({
    'in/a.csv': 'id,n\n1,1\n2,1\n',
    'p.ts': pipelineWith(`(event) => ${isDuplicate} && event.markDuplicate()`),
  });

  test('is not counted as delivered by a replay', async () => {
    const { penstock } = workspace(files(`fs.existsSync('out')`));
    await penstock('run', '--pipeline', 'p.ts');
    const { stderr, stdout } = await penstock('replay', '--sink', 'out', '--json');
    expect(stderr).toMatch(/: 0 rows delivered\.\nSink out already had the commits of 2 rows, and wrote none/);
    expect(JSON.parse(stdout)).toMatchObject({ rowsDelivered: 0, rowsAlreadyInSink: { out: 2 } });
  });

  test('gets only a short note in a run', async () => {
    const { status, stderr } = await workspace(files(true)).penstock('run', '--pipeline', 'p.ts');
    expect(status).toBe(0);
    expect(stderr).toMatch(/^Loaded 1 file .*\nSink out already had 2 more rows .*nothing was written twice\.\n$/);
  });
});

describe('a system error', () => {
  test.each([
    [['--to', 'in/a.csv/x'], 'sink parquet cannot write to in/a.csv/x: in/a.csv is a file.'],
    [['--to', 'loop/x'], 'loop/x: its symbolic links form a loop.'],
    [['--to', 'x'.repeat(300)], 'the name is too long.'],
    [['--to', 'out', '--state', 'in/a.csv/x'], 'cannot keep the state in in/a.csv/x: in/a.csv is a file.'],
    ...(existsSync('/proc') ? [[['--to', '/proc/x'], 'cannot write to /proc/x: ']] : []),
  ])('is foreseen for %j, and leaves no state', async (flags, message) => {
    const { penstock, path } = workspace({ 'in/a.csv': 'id,n\n1,1\n' });
    symlinkSync('loop', path('loop'));
    expect(await penstock('run', 'in', ...flags)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(message),
    });
    expect(existsSync(path('.penstock'))).toBe(false);
  });

  test('from a worker names the path, the cause and the fix, also in status', async () => {
    const { penstock } = workspace({
      'in/a.csv': 'id,n\n1,1\n',
      'p.ts': pipelineWith(`() => fs.mkdirSync('in/a.csv/x')`),
    });
    const message = 'cannot create the folder in/a.csv/x: a part of that path is a file. Move that file';
    const run = await penstock('run', '--pipeline', 'p.ts');
    expect(run).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
    expect((await penstock('status')).stdout).toContain(message);
  });

  test.each([
    ['EROFS', "EROFS: read-only file system, rename '/a/.t' -> '/a/b'", /^cannot write \/a\/b: .*read-only\. /, true],
    ['EIO', 'EIO: i/o error, read', /^cannot read a file: i\/o error\. Check the disk/, false],
    ['ECONNREFUSED', 'connect ECONNREFUSED 127.0.0.1:9', /^127.0.0.1:9 refused the connection; check/, false],
  ])('%s is reworded', (code, message, expected, isUsage) => {
    const error = Object.assign(new Error(message), { code });
    expect([explain(error), isBadUsage(error)]).toEqual([expect.stringMatching(expected), isUsage]);
  });

  test.each([
    ['empty', () => ''],
    ['overwritten', () => 'not a ledger'.repeat(100)],
    ['damaged within', (bytes) => bytes.fill(0xff, 4096)],
  ])('of a ledger that is %s loads nothing twice, and its advice works', async (_name, damage) => {
    const { penstock, path, rowsIn } = workspace({ 'in/a.csv': 'id,n\n1,1\n' });
    const run = (...flags) => penstock(...RUN, '--state', 'state', ...flags);
    await run();
    writeFileSync(path('state/ledger.sqlite'), damage(readFileSync(path('state/ledger.sqlite'))));
    expect(await run()).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/ledger.sqlite is damaged.*--reset/),
    });
    expect(rowsIn('out')).toHaveLength(1);
    rmSync(path('out'), { recursive: true });
    expect([(await run('--reset')).status, rowsIn('out').length]).toEqual([0, 1]);
  });

  test('of a ledger that cannot be opened is bad usage', async () => {
    const { penstock, path } = workspace({ 'in/a.csv': 'id,n\n1,1\n' });
    mkdirSync(path('state/ledger.sqlite'), { recursive: true });
    const run = await penstock(...RUN, '--state', 'state');
    expect(run).toMatchObject({ status: 2, stderr: expect.stringContaining('It must be a file') });
  });
});

describe('invisible characters', () => {
  test('are escaped, and text in any script is not', () => {
    expect(oneLine('\u202e\u2066\u200b\u2028\u009b\u3164\u{e0041}')).toBe(
      String.raw`\u202e\u2066\u200b\u2028\u009b\u3164\udb40\udc41`,
    );
    expect(oneLine('שלום 日本 é 😀 ❤️')).toBe('שלום 日本 é 😀 ❤️');
    expect(shellWord('a\u202e.csv')).toBe(String.raw`$'a\xe2\x80\xae.csv'`);
  });

  test('reach the terminal from no command, and JSON keeps their value', async () => {
    const { penstock } = workspace({ 'in/a\u202e.csv': 'id,n\n1,x\u202e\nb\u202e,y\n' });
    const schema = ['--schema', 'id:int32,n:string'];
    const preview = ['preview', 'in', ...schema];
    for (const args of [[...RUN, ...schema], ['audit'], ['rejects'], preview, [...preview, '--json']]) {
      const { stdout, stderr } = await penstock(...args);
      expect(stdout + stderr).toContain('\\u202e');
      expect(stdout + stderr).not.toContain('\u202e');
    }
    const { stdout } = await penstock('rejects', '--json');
    expect([stdout.includes('\u202e'), JSON.parse(stdout).raw]).toEqual([false, 'b\u202e,y']);
  });
});

test('files that share no column get one warning, unless each has its own table', async () => {
  const { penstock, write } = workspace({
    'in/a_1.csv': 'id,total\n1,5\n',
    'in/a_2.csv': 'ID,note\n2,x\n',
    'in/b_1.jsonl': '{"name":"Ana"}\n',
    'in/c_1.csv': 'city,zip\nRome,1\n',
  });
  const warnings = async (...args) => (await penstock(...args)).stderr.match(/.*share no column.*/g);
  expect(await warnings(...RUN)).toEqual([
    expect.stringMatching(/in\/a_1.csv \(id, total\) and in\/b_1.jsonl \(name\) .* --table-from/),
  ]);
  write({ 'in/d_1.csv': 'x,y\n1,2\n' });
  expect(await warnings(...RUN)).toBeNull();
  expect(await warnings('run', 'in', '--to', 'apart', '--table-from', '^(.)_')).toBeNull();
});

test('a bug in a plugin says how to find it', async () => {
  const { penstock } = workspace({
    'in/a.csv': 'id\n1\n',
    'p.ts': `import { definePipeline, jsonl, local } from 'penstock';
      const format = { name: 'own', load: async () => null.x };
      export default definePipeline({ name: 'p', source: local('in'), format, sinks: { out: jsonl({ to: 'out' }) } });`,
  });
  expect(await penstock('run', '--pipeline', 'p.ts')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/reading 'x'.*PENSTOCK_DEBUG=1/s),
  });
});
