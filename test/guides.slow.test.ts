import { execSync } from 'node:child_process';
import { cpSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { queryLake } from '../examples/query-lake.ts';
import { workspace } from './support/cli.ts';
import { blocksOf, expectAsShown, reader, under } from './support/pages.ts';
import { LOG_FILES, VENDOR_FILES } from './support/recipe-files.ts';

// The steps on a laptop that need only npm. The others, and the stacks, are in test/services/guides.test.ts.

test('npm start prints what the README shows, whatever an earlier start left', () => {
  const { folder } = workspace({ '.penstock/demo/shop/orders-left.csv': 'id\n1\n' });
  const printed = execSync(`'${process.execPath}' '${resolve('examples/demo.ts')}' 2>&1`, { cwd: folder });
  const [pipeline, shown] = blocksOf('README.md').filter(under('From a folder'));
  expect(pipeline.text).toBe(`// shop.pipeline.ts\n${readFileSync('examples/shop.pipeline.ts', 'utf8')}`);
  expectAsShown(printed.toString(), `...${shown.text}`);
});

test('the tutorial, on a laptop', () => reader('docs/tutorial.md').follow(under('1.', '2.', '3.', '4.', '8.')));

test("a vendor's drop folder", async () => {
  const { follow, path } = reader('docs/recipes/vendor-drop.md', VENDOR_FILES);
  await follow();
  const sql = 'SELECT * EXCLUDE (_source, _version, _offset) FROM invoices ORDER BY invoice LIMIT 1';
  expect(await queryLake(path('lake'), sql)).toMatch(/\n0041 +2026-03-01 +1250\.00 +null$/);
});

test("AWS's logs", () => reader('docs/recipes/aws-logs.md', LOG_FILES).follow());

test('repairing a wrong type', async () => {
  const { follow, penstock, write } = reader('docs/recipes/wrong-type.md', { 'prices/1.csv': 'sku,price\npipe,10\n' });
  await penstock('run', 'prices/', '--to', 'lake/prices', '--to-format', 'iceberg');
  write({ 'prices/2.csv': 'sku,price\nvalve,7.25\n' });
  await follow();
});

test("upgrading finishes the release's unfinished work", async () => {
  const { follow, path, rowsIn } = reader('docs/upgrading.md');
  cpSync('test/fixtures/format-1/state', path('.penstock/fixture'), { recursive: true });
  cpSync('test/fixtures/format-1/pipeline.ts', path('orders.pipeline.ts'));
  await follow(under('On one machine'));
  expect(rowsIn('out').map(({ id }) => id)).toEqual([4, 5, 6]);
});
