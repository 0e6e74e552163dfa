import { readdirSync, readFileSync } from 'node:fs';
import { delimiter, dirname } from 'node:path';
import { runInNewContext } from 'node:vm';
import { CreateDatabaseCommand, GlueClient } from '@aws-sdk/client-glue';
import { expect, onTestFinished, test, vi } from 'vitest';
import { readTable } from '../sinks/iceberg/read-back.ts';
import { blocksOf, reader, under } from '../support/pages.ts';
import { DMS_FILES, LOG_FILES, VENDOR_FILES } from '../support/recipe-files.ts';
import { startCloudFormation } from '../support/stack/cloud-formation.ts';
import { deployToEmulators } from '../support/stack/index.ts';
import { startMoto } from './deploy-moto.ts';
import { installPyiceberg } from './iceberg/pyiceberg.ts';
import { database, sql } from './postgres-fixture.ts';

// The steps of the tutorial and the recipes that test/guides.slow.test.ts leaves out.

vi.setConfig({ testTimeout: 600_000 });
const BUNDLING = {};
const isCode = ({ language }) => language === 'ts';
const pathWith = (folder) => ({ PATH: folder + delimiter + process.env.PATH });
const grantsOf = (template) => JSON.stringify(template.all('AWS::IAM::Policy'));

test("the README's commands load your own files", async () => {
  const { follow, path } = reader('README.md', { 'orders/1.csv': 'id\n7\n' });
  await follow(under('Load your own files'));
  expect(await readTable({ folder: path('lake') }, 'id')).toEqual([[7n]]);
});

test("the tutorial's table is read by PyIceberg, and its app loads the same files on the emulators", async () => {
  const env = pathWith(dirname(installPyiceberg()));
  const { follow, synthesize, path } = reader('docs/tutorial.md', {}, env);
  await follow(under('1.', '2.', '3.', '4.', '5.'));

  // In place of `cdk deploy`.
  const template = await synthesize('shop', BUNDLING);
  const moto = await startMoto();
  onTestFinished(() => moto.close());
  const glue = new GlueClient({ endpoint: moto.env.AWS_ENDPOINT_URL });
  onTestFinished(() => glue.destroy());
  await glue.send(new CreateDatabaseCommand({ DatabaseInput: template.all('AWS::Glue::Database')[0].DatabaseInput }));
  const { stack, close } = await deployToEmulators(template, { AWS_ENDPOINT_URL_GLUE: moto.env.AWS_ENDPOINT_URL });
  onTestFinished(close);
  const cloudFormation = await startCloudFormation({ shop: template.outputs });
  onTestFinished(() => cloudFormation.close());

  // In place of `aws s3 sync`.
  const { host: bucket, pathname } = new URL(template.outputs.UploadTo);
  for (const name of readdirSync(path('shop')))
    await stack.upload(bucket, pathname.slice(1) + name, readFileSync(path(`shop/${name}`)));
  await stack.drain();

  Object.assign(env, stack.gateway.envOf('operator'), cloudFormation.env);
  await follow((block) => under('7.')(block) && block.language === 'console');
});

test.each([
  ['vendor-drop', VENDOR_FILES, ':table/acme/*'],
  ['aws-logs', LOG_FILES, ':table/logs/api_calls'],
])('the stack of %s synthesizes, and may write its tables', async (page, files, table) => {
  const { follow, synthesize } = reader(`docs/recipes/${page}.md`, files);
  await follow(isCode);
  expect(grantsOf(await synthesize())).toContain(table);
});

test('DMS into PostgreSQL: one table by flags, two by the pipeline file, and its stack', async () => {
  const env = { DATABASE_URL: database.url, ...pathWith(database.bin) };
  const { follow, synthesize, path, write, penstock } = reader('docs/recipes/dms-to-postgresql.md', DMS_FILES, env);
  await follow();
  const inVpc = (await synthesize()).all('AWS::Lambda::Function').filter((each) => each.VpcConfig);
  expect(inVpc.map(({ id }) => id)).toEqual([expect.stringContaining('Sinkdb')]);

  await sql('DROP TABLE orders');
  const pipeline = readFileSync(path('mirror.pipeline.ts'), 'utf8');
  write({
    'mirror.pipeline.ts': pipeline.replace("secret('mirror-url')", JSON.stringify(database.url)),
    'dms/shop/customers/20260301-090000000.csv':
      'Op,dms_time,email\nI,2026-03-01 08:30:00,a@example.com\nI,2026-03-01 08:30:00,b@example.com\nD,2026-03-01 08:31:00,a@example.com\n',
  });
  expect(await penstock('run', 'dms/shop/', '--pipeline', 'mirror.pipeline.ts')).toMatchObject({ status: 0 });
  const rows = await sql('SELECT status FROM orders UNION ALL SELECT email FROM customers ORDER BY 1');
  expect(rows.flat()).toEqual(['b@example.com', 'new', 'paid']);
});

test("dbt's rule matches the pipeline's event, and its function starts the build or fails", async () => {
  const { follow, synthesize, path } = reader('docs/recipes/dbt.md', {
    'shop.pipeline.ts': blocksOf('docs/tutorial.md').find(isCode).text,
    'shop/customers.csv': readFileSync('examples/data/customers.csv'),
  });
  await follow();
  const { type, table } = JSON.parse(readFileSync(path('events.jsonl'), 'utf8'));
  const template = await synthesize();
  expect(template.all('AWS::Events::Rule').find(({ id }) => id.startsWith('TablesLoaded')).EventPattern).toEqual({
    source: ['penstock'],
    'detail-type': [type],
    detail: { table: expect.arrayContaining([table]) },
  });
  expect(grantsOf(template)).toContain('events:PutEvents');

  const { Code } = template.all('AWS::Lambda::Function').find(({ id }) => id.startsWith('StartDbt'));
  const startBuild = vi.fn().mockResolvedValueOnce({}).mockRejectedValueOnce(new Error('A build is running'));
  class CodeBuild {
    startBuild = startBuild;
  }
  const exports = {};
  runInNewContext(Code.ZipFile, { exports, require: () => ({ CodeBuild }) });
  await exports.handler();
  expect(startBuild.mock.calls).toEqual([[{ projectName: 'dbt' }]]);
  await expect(exports.handler()).rejects.toThrow('A build is running');
});
