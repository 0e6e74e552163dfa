import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DeleteObjectCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { objectsOf } from '../../functions/s3-events.ts';
import { s3 } from '../../shared/index.ts';
import { idsIn, jsonLines, Rig } from '../stages/support.ts';
import { startMinio } from './minio.ts';

const Bucket = 'versions';
const ROWS = 200;
const scratch = mkdtempSync(join(tmpdir(), 'penstock-versions-'));
let store = null;

beforeAll(async () => {
  store = await startMinio(scratch);
  await store.createVersionedBucket(Bucket);
}, 600_000);

afterAll(async () => {
  await store?.close();
  rmSync(scratch, { recursive: true });
});

/** An object whose event has been fetched, by reference, and not yet deserialized. */
async function fetched(Key) {
  const Body = jsonLines(ROWS);
  const { ETag, VersionId } = await store.client.send(new PutObjectCommand({ Bucket, Key, Body }));
  const object = { key: Key, eTag: ETag, versionId: VersionId, size: Body.length };
  const record = { eventName: 'ObjectCreated:Put', eventTime: new Date().toISOString() };
  const objects = objectsOf({ Records: [{ ...record, s3: { bucket: { name: Bucket }, object } }] });
  // With a cache, deserialize would not ask the bucket.
  const source = s3({ bucket: Bucket, ...store.options, maxCacheCapacityBytes: 0, maxFetchCapacityBytes: 0 });
  const rig = new Rig({ source, batchBytes: 1000 });
  rig.messages.push({ queue: 'discover', message: { objects } });
  await rig.drain(({ queue }) => queue === 'deserialize');
  const [{ batches }] = await rig.histories();
  expect(batches.length).toBeGreaterThan(1);
  expect(batches.filter(({ file, references }) => file || !references)).toEqual([]);
  return { rig, VersionId };
}

const states = async (rig) => (await rig.audit()).map(({ state }) => state).sort();

test('references give the version that fetch read, after an overwrite and a delete marker', async () => {
  const Key = 'overwritten.jsonl';
  const { rig } = await fetched(Key);
  await store.client.send(new PutObjectCommand({ Bucket, Key, Body: jsonLines(ROWS, ROWS) }));
  await store.client.send(new DeleteObjectCommand({ Bucket, Key }));
  await rig.drain();
  expect([idsIn(rig.lake), await states(rig)]).toEqual([[...Array(ROWS).keys()], ['loaded']]);
  expect(rig.reports.filter(({ kind }) => kind === 'notice')).toEqual([]);
});

test('a version that is deleted for good fails, and is not read from the newer one', async () => {
  const Key = 'expired.jsonl';
  const { rig, VersionId } = await fetched(Key);
  await store.client.send(new PutObjectCommand({ Bucket, Key, Body: jsonLines(ROWS, ROWS) }));
  await store.client.send(new DeleteObjectCommand({ Bucket, Key, VersionId }));
  await rig.drain();
  expect([idsIn(rig.lake), await states(rig)]).toEqual([[], ['failed', 'missing']]);
});
