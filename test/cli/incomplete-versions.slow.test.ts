import { rmSync, utimesSync } from 'node:fs';
import { expect, test } from 'vitest';
import { workspace } from '../support/cli.ts';

const OLD = Array.from({ length: 6000 }, (_, id) => `{"id":${id},"pad":"${'x'.repeat(500)}"}\n`).join('');
const NEW = '{"id":-1,"pad":""}\n';

/** Its sink writes JSON Lines and claims that it can replace. While `stop` exists, the first row asks the run to stop. */
const PIPELINE = `
  import { existsSync } from 'node:fs';
  import { definePipeline, jsonl, local } from 'penstock';
  export default definePipeline({
    name: 'p', source: local('in'), schema: { id: 'int32', pad: 'string' }, batchBytes: 100_000,
    process(row) {
      if (row.id === 0 && existsSync('stop')) process.kill(process.pid, 'SIGINT');
      return row;
    },
    sinks: { out: { ...jsonl({ to: 'out' }), canReplace: true } },
  });`;

async function interrupted(policy) {
  const space = workspace({ 'in/a.jsonl': OLD, 'p.ts': PIPELINE, stop: '' });
  const run = () =>
    space.penstock('run', 'in/a.jsonl', '--pipeline', 'p.ts', '--on-overwrite', policy, '--workers', '1');
  expect((await run()).stderr).toContain('1 file unfinished');
  rmSync(space.path('stop'));
  const oldRows = () => space.rowsIn('out').filter(({ id }) => id >= 0);
  return { ...space, run, oldRows };
}

test('under append, audit passes and names the rows that remain of the earlier version', async () => {
  const { penstock, write, run, oldRows } = await interrupted('append');
  write({ 'in/a.jsonl': NEW });
  const outcomes = [await run(), await penstock('audit'), await penstock('status')];
  for (const { status, stdout, stderr } of outcomes) {
    expect(status).toBe(0);
    expect(stdout + stderr).toContain(`also holds ${oldRows().length.toLocaleString('en')} rows of the earlier one`);
    expect(stdout + stderr).toContain(`_version = '${oldRows()[0]._version}'`);
  }

  write({ 'in/a.jsonl': OLD });
  expect((await penstock('audit')).status).toBe(1);
  expect([(await penstock('replay')).status, oldRows().length, (await penstock('audit')).status]).toEqual([0, 6000, 0]);
});

test.each([
  ['later', undefined, { gaps: 0, objects: { replaced: 1, loaded: 1 } }],
  ['earlier, which the sink does not take', 1, { gaps: 2, objects: { failed: 1, missing: 1 } }],
])(
  "under replace into a sink without generations, when the new version's time is %s",
  async (_name, time, expected) => {
    const { penstock, write, run, path } = await interrupted('replace');
    write({ 'in/a.jsonl': NEW });
    if (time) utimesSync(path('in/a.jsonl'), time, time);
    await run();
    expect(JSON.parse((await penstock('audit', '--json')).stdout)).toMatchObject(expected);
  },
);

test('under ignore it stays a gap until the loss is accepted', async () => {
  const { penstock, write, run } = await interrupted('ignore');
  write({ 'in/a.jsonl': NEW });
  expect((await run()).status).toBe(1);
  expect(await penstock('audit')).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/later version was ignored.*\n.*penstock audit --abandon in\/a.jsonl\n/),
  });
  expect((await penstock('audit', '--abandon', 'in/a.jsonl')).status).toBe(0);
  expect((await run()).status).toBe(0);
});

test('a deleted file is closed by following the messages, and is a gap again when it returns', async () => {
  const { penstock, write, path, oldRows } = await interrupted('append');
  rmSync(path('in/a.jsonl'));
  expect((await penstock('audit')).stdout).toContain('To deliver what was read of it: penstock replay');
  expect((await penstock('replay')).stderr).toContain('has left the source, see: penstock audit');
  expect(await penstock('audit')).toMatchObject({ status: 1, stdout: expect.stringContaining('--abandon in/a.jsonl') });
  await penstock('audit', '--abandon', 'in');
  expect(await penstock('audit')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining(`abandoned. Only ${oldRows().length.toLocaleString('en')} rows of it arrived`),
  });

  write({ 'in/a.jsonl': OLD });
  expect((await penstock('audit')).status).toBe(1);
  expect((await penstock('audit', '--abandon', 'in')).status).toBe(2);
});
