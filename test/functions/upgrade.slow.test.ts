import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { GetObjectCommand } from '@aws-sdk/client-s3';
import { icebergRead } from 'icebird';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Pipeline } from '../../infra/index.ts';
import { parseLines, workspace } from '../support/cli.ts';
import { startCloudFormation } from '../support/stack/cloud-formation.ts';
import { deployToEmulators, isAllowed, listKeys, queryLake } from '../support/stack/index.ts';
import { itemsOf, restoreStack } from '../support/stack/saved.ts';
import { synthesize } from '../support/stack/synthesize.ts';

// Today's bundles take over what earlier ones stored. Each fixture's pipeline file says where its files had got to.

const FIXTURES = join(import.meta.dirname, '../fixtures');
const HOUR_MS = 3_600_000;
const idsUpTo = (last) => Array.from({ length: last }, (_, i) => i + 1);
const idsOf = (rows) => rows.map(({ id }) => Number(id)).sort((a, b) => a - b);

async function upgrade(fixture, constructId) {
  const saved = JSON.parse(readFileSync(join(FIXTURES, `${fixture}.json`), 'utf8'));
  const entry = join(FIXTURES, `${fixture}.pipeline.ts`);
  const template = synthesize((scope) => new Pipeline(scope, constructId, { entry }));
  const deployed = await deployToEmulators(template);
  const cloudFormation = await startCloudFormation({ Before: saved.outputs, After: template.outputs });
  onTestFinished(async () => {
    await Promise.all([deployed.close(), cloudFormation.close()]);
    rmSync(template.outdir, { recursive: true });
  });
  await restoreStack(deployed, saved);
  const { stack, emulators } = deployed;
  const { penstock } = workspace({}, { ...stack.gateway.envOf('operator'), ...cloudFormation.env });
  const output = template.physicalId(`${constructId}Output`);

  async function command(...args) {
    const { status, stdout, stderr } = await penstock(...args, '--json');
    expect(status, stdout + stderr).toBe(0);
    return parseLines(stdout);
  }

  /** The queued messages alone must do the work. A sweep would make up for one that was dropped. */
  async function expectFinished(expectRows) {
    await stack.drain();
    await expectRows();
    // A staged file that could not be read would be made again, and so go unnoticed.
    const remade = (await itemsOf(deployed)).filter(({ sk }) => /^(rebuild|restaged)#/.test(sk.S));
    expect(remade).toEqual([]);
    stack.clockOffsetMs += HOUR_MS;
    await stack.sweep();
    await stack.drain();
    await expectRows();
    expect(await listKeys(emulators.s3, template.deployments[0].stagingBucket, 'staged/')).toEqual([]);
    expect(stack.lines.filter((line) => line.includes('A message failed'))).toEqual([]);
    for (const { name, statements } of template.functions)
      expect(stack.gateway.calls.filter((call) => call.caller === name && !isAllowed(statements, call))).toEqual([]);
  }

  async function read(Key) {
    const { Body } = await emulators.s3.send(new GetObjectCommand({ Bucket: output, Key }));
    return Buffer.from(await Body.transformToByteArray());
  }

  const idsInParquet = async (prefix) =>
    (await queryLake(emulators.s3, output, prefix, 'SELECT id::INT AS id FROM lake ORDER BY id')).map(({ id }) => id);

  async function idsInJsonLines(prefix) {
    const files = await Promise.all((await listKeys(emulators.s3, output, prefix)).map(read));
    return idsOf(files.flatMap((file) => parseLines(file.toString())));
  }

  /** icebird reads only through `fetch`. */
  async function idsInIceberg(table) {
    using _ = vi
      .spyOn(globalThis, 'fetch')
      .mockImplementation(async (url) => new Response(await read(new URL(url).pathname.slice(1))));
    return idsOf(await icebergRead({ tableUrl: `s3://${output}/lake/${table}` }));
  }
  return { entry, command, expectFinished, idsInParquet, idsInJsonLines, idsInIceberg };
}

test('a stack of release 0.1 with work at every stage is upgraded, and every row arrives once', async () => {
  const { command, expectFinished, idsInParquet, idsInJsonLines } = await upgrade('format-1/in-flight', 'Orders');
  expect([await idsInParquet('lake/'), await idsInJsonLines('copy/')]).toEqual([
    [1, 2, 3, 5, 6, 7, 8, 18, 19, 20],
    [1, 2, 3, 5, 18, 19, 20],
  ]);

  const ids = idsUpTo(33).filter((id) => id !== 4);
  await expectFinished(async () =>
    expect([await idsInParquet('lake/'), await idsInJsonLines('copy/')]).toEqual([ids, ids]),
  );
  expect(await command('audit', '--sinks', '--stack', 'After')).toMatchObject([
    { destinations: ['lake', 'copy'].map((sink) => ({ sink, result: 'matches', rows: 32 })) },
  ]);
  expect(await command('status', '--stack', 'Before')).toMatchObject([
    { objects: { loaded: 9 }, read: 33, rejected: 1 },
  ]);
  expect(await command('rejects', '--stack', 'After')).toMatchObject([{ raw: expect.stringMatching(/^4,tea,green/) }]);
});

test('a stack of format 2 with tables, generations and a round under way is resumed', async () => {
  const { entry, command, expectFinished, idsInIceberg, idsInParquet } = await upgrade('format-2/in-flight', 'Drop');
  expect(await idsInIceberg('orders')).toEqual([1, 90]);

  await expectFinished(async () => {
    expect(await Array.fromAsync(['orders', 'refunds', 'clicks'], idsInIceberg)).toEqual([[1, 2], idsUpTo(4), [1]]);
    expect(await Array.fromAsync(['files/visits/', 'files/clicks/'], idsInParquet)).toEqual([idsUpTo(11), [1]]);
  });
  expect(await command('audit', '--sinks', '--stack', 'Before', '--pipeline', entry)).toMatchObject([
    { destinations: Array(5).fill({ result: 'matches' }) },
  ]);
});
