import { existsSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { parseLines, until, workspace } from '../support/cli.ts';

const ROWS = 6000;
const lines = (first, count) =>
  Array.from({ length: count }, (_, i) => `{"id":${(first + i) % 1000 === 500 ? '"bad"' : first + i}}\n`).join('');
/** One that is split into ranges, one that is compressed, and a small one. */
const FILES = {
  'in/a.jsonl': lines(0, 3000),
  'in/b.jsonl.gz': gzipSync(lines(3000, 2990)),
  'in/c.jsonl': lines(5990, 10),
};
const GOOD_IDS = Array.from({ length: ROWS }, (_, id) => id).filter((id) => id % 1000 !== 500);
const RUN = ['run', '--pipeline', 'p.ts', '--state', 'state', '--json'];
/** With fewer batches, for a run that need not be caught in the middle. */
const SHORT_RUN = [...RUN, '--batch-bytes', '4000'];

const pipelineFile = (sink = "jsonl({ to: 'out' })") => `
  import { definePipeline, jsonl, local } from 'penstock';
  export default definePipeline({
    name: 'p', source: local('in'), schema: { id: 'int32' }, batchBytes: 1000, rangeBytes: 12_000, sinks: { out: ${sink} },
  });`;

async function expectEachRowOnce({ penstock, rowsIn, filesIn }) {
  expect(rowsIn('out').map(({ id }) => id)).toEqual(GOOD_IDS);
  const rejects = parseLines((await penstock('rejects', '--state', 'state', '--json')).stdout);
  expect(rejects.map(({ line }) => line).sort((a, b) => a - b)).toEqual([501, 501, 1501, 1501, 2501, 2501]);
  expect((await penstock('audit', '--state', 'state')).stdout).toContain(
    'out: 6,000 read = 5,994 delivered + 6 rejected + 0 filtered\nNo gaps.',
  );
  expect(filesIn('state/staged')).toEqual([]);
}

test('killed again and again, it resumes from the last commit and ends with each row once', async () => {
  const space = workspace({ ...FILES, 'p.ts': pipelineFile() });
  const written = () => space.filesIn('out', '.jsonl');
  let firstFile = null;
  for (let kills = 0; kills < 6; kills++) {
    const before = written().length;
    const { child, ended } = space.start(...RUN);
    await until(() => written().length >= before + 3 || child.exitCode !== null);
    await setTimeout(kills);
    child.kill('SIGKILL');
    expect((await ended).status).toBeNull();
    firstFile ??= written()
      .map((path) => ({ path, ...statSync(path) }))
      .sort((a, b) => a.mtimeMs - b.mtimeMs)[0];
  }
  const last = await space.penstock(...SHORT_RUN);
  expect(last.status).toBe(3);
  expect(JSON.parse(last.stdout).rowsRead).toBeLessThan(ROWS - 6 * 100);
  expect(statSync(firstFile.path).mtimeMs).toBe(firstFile.mtimeMs);
  await expectEachRowOnce(space);
});

test('Ctrl-C stops at a commit, and the next run reads only the rest', async () => {
  const space = workspace({ ...FILES, 'p.ts': pipelineFile() });
  const { child, ended } = space.start(...RUN);
  await until(() => space.filesIn('out', '.jsonl').length > 0);
  child.kill('SIGINT');
  const stopped = await ended;
  expect(stopped).toMatchObject({ status: 1, stderr: expect.stringContaining('Run this again to resume') });
  const [first, second] = [stopped, await space.penstock(...SHORT_RUN)].map(({ stdout }) => JSON.parse(stdout));
  expect(first.rowsDelivered).toBe(first.rowsRead - first.rowsRejected);
  expect(first.rowsRead + second.rowsRead).toBe(ROWS);
  await expectEachRowOnce(space);
});

test.each([
  [['--null-words', 'NA'], true],
  [[], false],
])('resuming a file with other batches and %j warns of changed options: %s', async (flags, warns) => {
  const space = workspace({ 'a.csv': `id,name\n${'1,NA\n'.repeat(1000)}` });
  const run = ['run', 'a.csv', '--to', 'out', '--to-format', 'jsonl', '--state', 'state', '--batch-bytes', '40'];
  const { child, ended } = space.start(...run);
  await until(() => space.filesIn('out', '.jsonl').length > 0);
  child.kill('SIGKILL');
  await ended;
  const { status, stderr } = await space.penstock(...run, '--batch-bytes', '4000', ...flags);
  expect(stderr.includes('Warning: the options changed partway through a.csv. The rest'), stderr).toBe(warns);
  expect(status).toBe(0);
});

test('a file that is finished after a sink was added is not called skipped', async () => {
  const crashing = `{ ...jsonl({ to: 'out' }), async create() {
    return Object.assign(await jsonl().create(), { transfer: () => process.kill(process.pid, 'SIGKILL') });
  } }`;
  const space = workspace({ 'in/a.jsonl': lines(0, 400), 'p.ts': pipelineFile(crashing) });
  expect((await space.penstock(...SHORT_RUN)).status).toBeNull();
  writeFileSync(space.path('p.ts'), pipelineFile("jsonl({ to: 'out' }), added: jsonl({ to: 'added' })"));
  const { status, stdout, stderr } = await space.penstock(...SHORT_RUN);
  expect(JSON.parse(stdout)).toMatchObject({ objectsSkipped: 0 });
  expect(stderr).toContain('in/a.jsonl is undelivered: not delivered to added; see: penstock replay --sink added');
  expect(status).toBe(1);
  expect(space.rowsIn('out')).toHaveLength(400);
});

test('two runs on one state folder at once stay exact', async () => {
  const space = workspace({ ...FILES, 'p.ts': pipelineFile() });
  const runs = await Promise.all([space.penstock(...SHORT_RUN), space.penstock(...SHORT_RUN)]);
  for (const { status, stderr } of runs) expect([0, 3], stderr).toContain(status);
  expect(runs.reduce((sum, { stdout }) => sum + JSON.parse(stdout).rowsRead, 0)).toBe(ROWS);
  await expectEachRowOnce(space);
});

test.runIf(existsSync('/dev/full'))('a full disk gives a clear error, and the next run goes on', async () => {
  // The sink also writes each commit's id to `disk`, which simulates a disk that is full.
  const sink = `{ ...jsonl({ to: 'out' }), async create() {
    const [sink, { appendFileSync }] = [await jsonl().create(), await import('node:fs')];
    const transfer = sink.transfer.bind(sink);
    return Object.assign(sink, { transfer: (event) => (appendFileSync('disk', event.commit.id), transfer(event)) });
  } }`;
  const space = workspace({ ...FILES, 'p.ts': pipelineFile(sink) });
  symlinkSync('/dev/full', space.path('disk'));
  expect(await space.penstock(...SHORT_RUN)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('penstock: the disk is full'),
  });
  rmSync(space.path('disk'));
  expect((await space.penstock(...SHORT_RUN)).status).toBe(3);
  await expectEachRowOnce(space);
});
