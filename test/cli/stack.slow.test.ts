import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { CopyObjectCommand, DeleteObjectCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import { afterAll, expect, test } from 'vitest';
import { Pipeline } from '../../infra/index.ts';
import { parseLines, workspace } from '../support/cli.ts';
import { startCloudFormation } from '../support/stack/cloud-formation.ts';
import { deployToEmulators, isAllowed, listKeys, queryLake } from '../support/stack/index.ts';
import { synthesize } from '../support/stack/synthesize.ts';

// The commands that take --stack, against the deployed bundles on emulators. Each test goes on from the one before.

const entry = join(import.meta.dirname, '../../examples/orders.pipeline.ts');
const template = synthesize((scope) => new Pipeline(scope, 'Orders', { entry }));
const { stack, emulators, close } = await deployToEmulators(template);
const [source, lake] = [template.physicalId('OrdersSource'), template.physicalId('OrdersOutput')];
const [deployment] = template.deployments;
const cloudFormation = await startCloudFormation({
  Shop: template.outputs,
  Both: { ...template.outputs, PenstockPipelineOther: JSON.stringify({ ...deployment, name: 'other' }) },
  Empty: {},
});

afterAll(async () => {
  await Promise.all([close(), cloudFormation.close()]);
  rmSync(template.outdir, { recursive: true });
});

const order = (id, total = '1.50') => `id,item,total,at\n${id},tea,${total},2026-03-01T10:00:00Z\n`;
const putSilently = (Key, Body) => emulators.s3.send(new PutObjectCommand({ Bucket: source, Key, Body }));
const operatorEnv = { ...stack.gateway.envOf('operator'), ...cloudFormation.env };
const penstock = (...args) => workspace({}, operatorEnv).penstock(...args);
const report = async (...args) => parseLines((await penstock(...args, '--stack', 'Shop', '--json')).stdout)[0];
const idsInLake = async () =>
  (await queryLake(emulators.s3, lake, 'lake/', 'SELECT id::INT AS id FROM lake ORDER BY id')).map(({ id }) => id);

test('backfill counts by prefix and dates, and then loads what it counted', async () => {
  await putSilently('orders/03/a.csv', order(1));
  await putSilently('orders/04/b.csv', order(2));
  const counts = await Promise.all([
    report('backfill', '--dry-run', '--since', '2020-01-01'),
    report('backfill', '--dry-run', '--until', '2020-01-01'),
    report('backfill', '--dry-run', '--prefix', `s3://${source}/orders/03/`),
  ]);
  expect(counts.map(({ objects }) => objects)).toEqual([2, 0, 1]);

  expect(await report('backfill', '--prefix', 'orders/03/')).toEqual({ started: true });
  await stack.drain();
  expect(await idsInLake()).toEqual([1]);
  expect(await penstock('audit', '--stack', 'Both/orders')).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('orders/04/b.csv was never loaded'),
  });
});

test('a file that was gone when it was read shows as failed, and loads on replay once it is back', async () => {
  await stack.upload(source, 'orders/gone.csv', order(3));
  await emulators.s3.send(new DeleteObjectCommand({ Bucket: source, Key: 'orders/gone.csv' }));
  await stack.drain();
  expect(await report('status', 'orders/gone.csv')).toMatchObject({ versions: [{ state: 'failed' }] });

  await putSilently('orders/gone.csv', order(3));
  expect(await report('replay')).toMatchObject({ steps: [{ kind: 'retry' }], deadLetters: 0 });
  await stack.drain();
  expect(await idsInLake()).toEqual([1, 3]);
});

test('audit --sinks counts the rows in the bucket that the construct bound', async () => {
  const audit = async () => (await report('audit', '--sinks')).destinations;
  expect(await audit()).toMatchObject([{ sink: 'lake', result: 'matches', rows: 2 }]);
  const [key] = await listKeys(emulators.s3, lake, 'lake/');
  const copy = { Bucket: lake, Key: 'lake/copy.parquet' };
  await emulators.s3.send(new CopyObjectCommand({ ...copy, CopySource: `${lake}/${encodeURI(key)}` }));
  expect(await audit()).toMatchObject([{ result: 'differs', differences: [{ expected: 1, found: 2 }] }]);
  await emulators.s3.send(new DeleteObjectCommand(copy));
});

test('replay --rejects reads a reject again, which stays one reject', async () => {
  await stack.upload(source, 'orders/bad.csv', order(4, 'free'));
  await stack.drain();
  expect(await report('replay', '--rejects')).toMatchObject({ steps: [{ kind: 'reread', count: 1 }] });
  await stack.drain();
  const { stdout } = await penstock('rejects', '--stack', 'Shop', '--json');
  expect(parseLines(stdout)).toMatchObject([{ source: `s3://${source}/orders/bad.csv`, line: 2 }]);
});

test('replay --sink fills a lake that was emptied', async () => {
  for (const Key of await listKeys(emulators.s3, lake))
    await emulators.s3.send(new DeleteObjectCommand({ Bucket: lake, Key }));
  await report('replay', '--sink', 'lake');
  await stack.drain();
  expect(await idsInLake()).toEqual([1, 3]);
});

test('a dry run counts a dead letter and leaves it', async () => {
  const { deadLetterUrl } = deployment.queues.fetch;
  await stack.send(deadLetterUrl, 'dead');
  expect((await penstock('replay', '--stack', 'Shop', '--dry-run')).stdout).toBe('Would handle 1 dead letter again\n');
  expect(await stack.take(deadLetterUrl)).toEqual(['dead']);
});

test.each([
  ['status --stack Missing', 'cannot read the stack Missing: Stack with id Missing does not exist'],
  ['status --stack Empty', 'has no Penstock pipeline'],
  ['status --stack Both', '--stack Both/orders, --stack Both/other'],
  ['backfill --stack Shop --prefix 03/', `the pipeline reads only s3://${source}/orders/`],
  ['backfill --stack Shop --since 2026-02-01 --until 2026-01-01', '--since must come before --until'],
  ['replay --stack Shop --to out', 'deploy it first'],
])('%s is refused', async (command, message) => {
  expect(await penstock(...command.split(' '))).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
});

test('the docs give an operator every action that these commands called', () => {
  const page = readFileSync(join(import.meta.dirname, '../../docs/operating.md'), 'utf8');
  const actions = new Set(
    stack.gateway.calls.filter(({ caller }) => caller === 'operator').map(({ action }) => action),
  );
  expect(actions).toContain('dynamodb:PutItem');
  expect([...actions].filter((action) => !page.includes(`\`${action}\``))).toEqual([]);
});

test("every call that a function made for these commands is allowed by that function's policy", () => {
  const refused = template.functions.flatMap(({ name, statements }) =>
    stack.gateway.calls.filter((call) => call.caller === name && !isAllowed(statements, call)),
  );
  expect(stack.gateway.calls.map(({ caller }) => caller)).toEqual(expect.arrayContaining(['Fetch', 'Sink-lake']));
  expect(refused).toEqual([]);
});
