import { rmSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { Pipeline } from '../../infra/index.ts';
import { workspace } from '../support/cli.ts';
import { deployToEmulators, queryLake } from '../support/stack/index.ts';
import { synthesize } from '../support/stack/synthesize.ts';

const FILES = {
  'ids.csv': 'id\n1\n',
  'name.txt': 'Zürich',
  'rates.json': '{ "eur": 2 }',
  'table.bin': Buffer.from([0, 255]),
  'ids.pipeline.ts': `
    import { definePipeline, parquet, s3 } from 'penstock';
    import name from './name.txt' with { type: 'text' };
    import rates from './rates.json' with { type: 'json' };
    import table from './table.bin' with { type: 'bytes' };
    const process = () => ({ found: [name, rates.eur, ...table].join(' ') });
    export default definePipeline({ name: 'ids', source: s3(), process, sinks: { lake: parquet() } });`,
};
const ROWS = [{ found: 'Zürich 2 0 255' }];

test('process gets the same imported files in a local run and in the bundle', async () => {
  const { penstock, path, rowsIn } = workspace(FILES);
  await penstock('run', 'ids.csv', '--pipeline', 'ids.pipeline.ts', '--to', 'out', '--to-format', 'jsonl');
  expect(rowsIn('out')).toMatchObject(ROWS);

  const template = synthesize((scope) => new Pipeline(scope, 'Ids', { entry: path('ids.pipeline.ts') }));
  onTestFinished(() => rmSync(template.outdir, { recursive: true }));
  for (const name of Object.keys(FILES)) rmSync(path(name));
  const { stack, emulators, close } = await deployToEmulators(template);
  onTestFinished(close);
  await stack.upload(template.physicalId('IdsSource'), 'ids.csv', FILES['ids.csv']);
  await stack.drain();
  expect(await queryLake(emulators.s3, template.physicalId('IdsOutput'), 'lake/', 'SELECT found FROM lake')).toEqual(
    ROWS,
  );
});

test('a local run refuses an imported text that is not UTF-8', async () => {
  const { penstock } = workspace({ ...FILES, 'name.txt': Buffer.from('Zürich', 'latin1') });
  const result = await penstock('run', 'ids.csv', '--pipeline', 'ids.pipeline.ts', '--to', 'out');
  expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining('name.txt is not UTF-8') });
});
