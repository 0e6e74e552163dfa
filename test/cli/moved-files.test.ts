import { renameSync, symlinkSync, utimesSync } from 'node:fs';
import { expect, test } from 'vitest';
import { workspace } from '../support/cli.ts';

const TO = ['--to', 'out', '--to-format', 'jsonl'];
const REFUSED = { status: 2, stderr: expect.stringContaining('inbox/x/a.csv was loaded as in/x/a.csv') };

const pipelineFile = (folder) => `import { definePipeline, jsonl, local } from 'penstock';
export default definePipeline({
  name: 'drop', source: local('${folder}'), tableFrom: /^(\\w+)\\//, sinks: { lake: jsonl({ to: 'out' }) },
});`;

test('a moved folder is refused, and goes on through a link', async () => {
  const { penstock, path, write, rowsIn } = workspace({ 'in/x/a.csv': 'id\n1\n' });
  await penstock('run', 'in', ...TO);
  renameSync(path('in'), path('inbox'));
  write({ 'inbox/x/b.csv': 'id\n2\n' });
  expect(await penstock('run', 'inbox', ...TO)).toMatchObject(REFUSED);
  symlinkSync(path('inbox'), path('in'));
  expect(await penstock('run', 'in', ...TO)).toMatchObject({ status: 0 });
  expect(rowsIn('out').map(({ id }) => id)).toEqual([1, 2]);
});

test("a pipeline file's moved folder is refused, but the same bytes with a new time load", async () => {
  const { penstock, path, write, rowsIn } = workspace({ 'in/x/a.csv': 'id\n1\n', 'p.ts': pipelineFile('in') });
  await penstock('run', '--pipeline', 'p.ts');
  renameSync(path('in'), path('inbox'));
  write({ 'p.ts': pipelineFile('inbox') });
  expect(await penstock('run', '--pipeline', 'p.ts')).toMatchObject(REFUSED);
  utimesSync(path('inbox/x/a.csv'), 1000, 1000);
  expect(await penstock('run', '--pipeline', 'p.ts')).toMatchObject({ status: 0 });
  expect(rowsIn('out').map(({ id }) => id)).toEqual([1, 1]);
});
