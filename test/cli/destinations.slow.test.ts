import { readFileSync, rmSync, symlinkSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import { describe, expect, test } from 'vitest';
import { workspace } from '../support/cli.ts';

const RUN = ['run', 'in', '--to', 'out', '--to-format', 'jsonl'];
const FILES = { 'in/a.csv': 'id,k,at,on\n1,a,2026-03-01,2026-04-01\n2,b,2026-03-02,2026-04-02\n' };
const ids = (rows) => rows.map(({ id }) => id);

/** Takes out what release 0.1 did not store. */
function asOfFirstRelease({ path, write, filesIn }) {
  for (const file of filesIn('.penstock', 'run.json')) {
    const { v, job, sinks } = JSON.parse(readFileSync(file, 'utf8'));
    const text = JSON.stringify({ v, job, sinks: sinks.map(({ name, target }) => ({ name, target })) });
    write({ [file.slice(path('').length)]: text });
    using ledger = new DatabaseSync(file.replace('run.json', 'ledger.sqlite'));
    ledger.exec("DELETE FROM items WHERE pk LIKE 'destination#%'");
  }
}

describe('a new layout', () => {
  test.each([
    ['the default state', [], [], ['--partition-by', 'k']],
    ['a named state', ['--state', 's'], ['--partition-by', 'k'], []],
    ['folders of the same name', [], ['--partition-by', 'day:at'], ['--partition-by', 'day:on']],
    ['--reset', [], [], ['--partition-by', 'k', '--reset']],
    ['another state', [], [], ['--partition-by', 'k', '--state', 'other']],
  ])('is refused with %s, and changes nothing', async (_, state, first, second) => {
    const { penstock, rowsIn } = workspace(FILES);
    await penstock(...RUN, ...state, ...first);
    expect(await penstock(...RUN, ...state, ...second)).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/another layout .* new location/),
    });
    expect((await penstock('replay', '--sink', 'jsonl', ...state)).status).toBe(0);
    expect(ids(rowsIn('out'))).toEqual([1, 2]);
  });

  test('is refused for a state folder of the first release', async () => {
    const space = workspace(FILES);
    await space.penstock(...RUN, '--partition-by', 'day:at');
    asOfFirstRelease(space);
    expect((await space.penstock(...RUN, '--partition-by', 'day:on')).status).toBe(2);
    expect((await space.penstock(...RUN, '--partition-by', 'day:at')).stderr).toMatch(/^Nothing new/);
  });

  test('is refused for a pipeline file that the first release ran', async () => {
    const space = workspace(FILES);
    const runWith = (to, day) => {
      space.write({
        'p.ts': `import { definePipeline, jsonl, local } from 'penstock';
          const lake = jsonl(${JSON.stringify({ to, partitionBy: { day } })});
          export default definePipeline({ name: 'p', source: local('in'), sinks: { lake } });`,
      });
      return space.penstock('run', '--pipeline', 'p.ts');
    };
    await runWith('out', 'at');
    asOfFirstRelease(space);
    expect(await runWith('out', 'on')).toMatchObject({ status: 2, stderr: expect.stringMatching(/another layout/) });
    expect(await runWith('out', 'at')).toMatchObject({ status: 0, stderr: expect.stringMatching(/^Nothing new/) });
    asOfFirstRelease(space);
    expect((await runWith('new', 'on')).stderr).toMatch(/replay --sink lake/);
  });

  test('is taken at a new location, or once the files are deleted', async () => {
    const { penstock, rowsIn, path, filesIn } = workspace(FILES);
    await penstock(...RUN);
    const replay = ['replay', '--sink', 'jsonl', '--partition-by', 'k'];
    expect((await penstock(...replay, '--emptied')).status).toBe(2);
    rmSync(path('out'), { recursive: true });
    expect((await penstock(...replay, '--emptied')).status).toBe(0);
    expect([ids(rowsIn('out')), filesIn('out/k=a').length]).toEqual([[1, 2], 1]);

    expect((await penstock('replay', '--sink', 'jsonl', '--to', 'new', '--partition-by', 'day:at')).status).toBe(0);
    expect([ids(rowsIn('new')), (await penstock('audit')).status]).toEqual([[1, 2], 0]);
  });
});

describe('a new type for a Parquet column', () => {
  const load = (type, ...flags) => ['run', 'in', '--to', 'out', '--schema', `id:int64,total:${type}`, ...flags];
  const TOTALS = { 'in/a.csv': 'id,total\n1,5\n2,7.25\n' };
  const refusal = { status: 2, stderr: expect.stringMatching(/"total" is int64 .*--allow-mixed-types/) };

  test('is refused by a replay, a reset and another ledger', async () => {
    const { penstock, filesIn } = workspace(TOTALS);
    await penstock(...load('int64'));
    expect(await penstock('replay', '--rejects', '--schema', 'id:int64,total:decimal(12,2)')).toMatchObject(refusal);
    expect(await penstock(...load('float64', '--reset'))).toMatchObject(refusal);
    expect(await penstock(...load('float64', '--state', 'other'))).toMatchObject(refusal);
    expect(await penstock('run', 'in', '--to', 'out', '--state', 'other')).toMatchObject(refusal);
    expect([filesIn('out').length, (await penstock('audit')).status]).toEqual([1, 0]);
    // Nothing was committed with the inferred type, so the declared one frees the file.
    expect((await penstock(...load('int64', '--state', 'other'))).status).toBe(3);
  });

  test('is written after the opt-in, and a lake that mixes types keeps loading', async () => {
    const space = workspace(TOTALS);
    const { penstock, filesIn, write } = space;
    await penstock(...load('int64'));
    const replay = ['replay', '--rejects', '--schema', 'id:int64,total:decimal(12,2)', '--allow-mixed-types'];
    expect((await penstock(...replay)).status).toBe(0);
    asOfFirstRelease(space);
    write({ 'in/b.csv': 'id,total\n3,1.5\n' });
    expect((await penstock(...load('decimal(12,2)'))).status).toBe(0);
    expect((await penstock('replay', '--sink', 'parquet')).status).toBe(0);
    expect(filesIn('out')).toHaveLength(3);
    expect((await penstock(...load('string'))).stderr).toMatch(/"total" is (int64 and dec|decimal\(12,2\) and int)/);
  });
});

describe('another spelling', () => {
  test.each([
    ['of the destination', ['in', '--to', 'out-link']],
    ['of the source', ['in-link', '--to', 'out']],
    ['of one file', ['in-link/a.csv', '--to', 'out']],
  ])('%s loads nothing again, also for a state folder of the first release', async (_, spelling) => {
    const space = workspace(FILES);
    await space.penstock(...RUN);
    asOfFirstRelease(space);
    for (const name of ['in', 'out']) symlinkSync(name, space.path(`${name}-link`));
    expect((await space.penstock('run', ...spelling, '--to-format', 'jsonl')).stderr).toMatch(/^Nothing new: 1 file/);
    expect([ids(space.rowsIn('out')), (await space.penstock('audit')).status]).toEqual([[1, 2], 0]);
  });

  test('of a link that leads elsewhere now is another source', async () => {
    const { penstock, path, rowsIn } = workspace({ 'v1/a.csv': 'id,k\n1,a\n', 'v2/a.csv': 'id,k\n2,a\n' });
    symlinkSync('v1', path('in'));
    await penstock(...RUN);
    rmSync(path('in'));
    symlinkSync('v2', path('in'));
    await penstock('run', 'v2', ...RUN.slice(2));
    expect(rowsIn('out').map(({ _source }) => _source.split('/').at(-2))).toEqual(['in', 'v2']);
  });

  test('of the working folder finds the state beside the destination', async () => {
    const space = workspace(FILES);
    await space.penstock(...RUN);
    const again = await workspace().penstock(
      'run',
      space.path('in'),
      '--to',
      space.path('out'),
      '--to-format',
      'jsonl',
    );
    expect([again.stderr, ids(space.rowsIn('out'))]).toEqual([expect.stringMatching(/^Nothing new/), [1, 2]]);
  });
});

test("a new ledger warns, once, of another ledger's rows", async () => {
  const { penstock } = workspace(FILES);
  expect((await penstock(...RUN, '--state', 'one')).stderr).not.toContain('Warning');
  expect((await penstock(...RUN, '--state', 'two')).stderr).toMatch(/^Warning: .* rows from another ledger/);
  expect((await penstock(...RUN, '--state', 'two')).stderr).not.toContain('Warning');
});

test('a damaged run.json is named, and a run restores it without loading anything again', async () => {
  const { penstock, write } = workspace(FILES);
  await penstock(...RUN, '--state', 's');
  write({ 's/run.json': '' });
  expect(await penstock('status', '--state', 's')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('s/run.json is damaged'),
  });
  expect((await penstock(...RUN, '--state', 's')).stderr).toMatch(/^Nothing new/);
  expect((await penstock('audit', '--state', 's')).status).toBe(0);
});
