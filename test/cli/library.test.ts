import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { workspace } from '../support/cli.ts';

// The built package, since a run's threads are bundles.
const { runPipeline, RunError } = createRequire(import.meta.url)('penstock/run');

const FILES = { 'in/orders_1.csv': 'id,total\n1,5\n2,6\nshort\n', 'in/customers_1.csv': 'id,name\nc1,Ana\n' };

function project(files = FILES) {
  const space = workspace(files);
  const define = (options = '') =>
    space.write({
      'drop.pipeline.ts': `import { definePipeline, jsonl, local } from 'penstock';
        export default definePipeline({ name: 'drop', source: local(${JSON.stringify(space.path('in'))}),
          sinks: { lake: jsonl({ to: ${JSON.stringify(space.path('out'))} }) }, tableFrom: /^([a-z]+)_/, ${options} });`,
    });
  define();
  const messages = [];
  const defaults = { state: space.path('state'), workers: 1, onMessage: (line) => messages.push(line) };
  const run = (options) => runPipeline(pathToFileURL(space.path('drop.pipeline.ts')), { ...defaults, ...options });
  return { ...space, define, run, messages };
}

test('returns what run --json prints, reports progress, and shares its state with the command line', async () => {
  const { run, penstock, messages } = project();
  const progress = [];
  const summary = await run({ onProgress: (totals) => progress.push(totals) });
  const printed = await project().penstock('run', '--pipeline', 'drop.pipeline.ts', '--json');
  expect(summary).toStrictEqual(JSON.parse(printed.stdout));
  expect(summary.tables).toMatchObject({ orders: { rowsDelivered: 2 }, customers: { rowsDelivered: 1 } });
  const { bytesTotal } = progress.at(-1);
  expect(progress.at(-1)).toEqual({
    bytesRead: bytesTotal,
    bytesTotal,
    rowsRead: 4,
    rowsDelivered: 3,
    rowsRejected: 1,
  });
  expect(messages.join('\n')).toMatch(/Table customers: .*Table orders: .*penstock rejects/s);
  expect(await penstock('audit', '--state', 'state')).toMatchObject({ status: 0 });
});

test("to and toFormat replace the file's sinks", async () => {
  const { run, path, rowsIn } = project();
  await run({ to: path('trial'), toFormat: 'jsonl' });
  expect([rowsIn('trial').length, rowsIn('out')]).toEqual([3, []]);
});

test('a later call sees a changed pipeline file, and two at once load each row once', async () => {
  const { run, define, rowsIn } = project();
  expect(Object.keys((await run({ only: 'orders' })).tables)).toEqual(['orders']);
  define("tables: { people: { include: ['customers_*'] } }");
  await Promise.all([run(), run()]);
  expect(['people', 'orders', 'customers'].map((table) => rowsIn(`out/${table}`).length)).toEqual([1, 2, 0]);
});

test('an abort stops the run, and the next one loads the rest', async () => {
  const ids = Array.from({ length: 600 }, (_, id) => id);
  const { run, define, rowsIn } = project({ 'in/orders_1.csv': `id\n${ids.join('\n')}\n` });
  define('batchBytes: 50');
  const stopping = new AbortController();
  const onProgress = ({ rowsDelivered }) => rowsDelivered > 0 && stopping.abort('enough');
  await expect(run({ signal: stopping.signal, onProgress })).rejects.toBe('enough');
  expect(rowsIn('out').length).toBeLessThan(ids.length);
  await expect(run({ signal: stopping.signal })).rejects.toBe('enough');
  await run();
  expect(rowsIn('out').map(({ id }) => id)).toEqual(ids);
});

test('an abort during the start, or a callback that throws, ends a watch', async () => {
  const { run } = project();
  await expect(run({ watch: true, signal: AbortSignal.timeout(1) })).rejects.toMatchObject({ name: 'TimeoutError' });
  await expect(run({ watch: true, onProgress: () => Promise.reject(new Error('mine')) })).rejects.toThrow('mine');
});

test('a failed file throws an error that names it, with the summary', async () => {
  const { run } = project({ ...FILES, 'in/events_1.csv.gz': Buffer.from([0x1f, 0x8b, 8, 0, 1]) });
  const error = await run().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(RunError);
  expect(error.message).toMatch(/Table events: .*events_1.csv.gz/s);
  expect(error.summary).toMatchObject({ objectsFailed: 1, rowsDelivered: 3 });
});

test.each([
  ['takes the path of a pipeline file', { name: 'drop' }, {}],
  ['there is no pipeline file', 'missing.pipeline.ts', {}],
  ['paths is not a list', 'a.ts', { paths: 'in' }],
  ['toFormat', 'a.ts', { toFormat: 'csv' }],
  ['workers is 0', 'a.ts', { workers: 0 }],
  ['onProgress is not a function', 'a.ts', { onProgress: true }],
  ['stat', 'a.ts', { stat: 'folder' }],
])('refuses with: %s', async (message, file, options) => {
  const refusal = { name: 'UsageError', message: expect.stringContaining(message) };
  await expect(runPipeline(file, options)).rejects.toMatchObject(refusal);
});

test("the library page's programs run", async () => {
  const { folder, path } = project({ ...FILES, 'orders/1.csv': 'id\n1\n2\n3\n' });
  mkdirSync(path('node_modules'));
  symlinkSync(resolve('.'), path('node_modules/penstock'));
  const printed = [];
  for (const [, code] of readFileSync('docs/library.md', 'utf8').matchAll(/^```ts\n(.*?)^```/gms)) {
    const args = ['--input-type=module', '--eval', code];
    printed.push((await promisify(execFile)(process.execPath, args, { cwd: folder })).stdout);
  }
  expect(printed).toEqual(['customers 1\norders 2\n', '1n\n2n\n3n\n', '2n\n3n\n']);
});
