import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { crc32 } from 'node:zlib';
import {
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  PutObjectCommand,
  UploadPartCommand,
} from '@aws-sdk/client-s3';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { objectsOf } from '../../functions/s3-events.ts';
import { lines, s3 } from '../../shared/index.ts';
import { defineReading } from '../../shared/pipeline/define.ts';
import { createRuntime } from '../../shared/platform/runtime/create.ts';
import { BatchCollector } from '../../shared/stages/fetch/batch-collector.ts';
import { startMinio } from './minio.ts';

const SIZE = 1_000_000_000;
const BUDGET = 128_000_000;
const UPLOAD_PART_BYTES = 20_000_000;
const LINE_BYTES = 1000;
const at = { Bucket: 'versions', Key: 'large.log' };

const scratch = mkdtempSync(join(tmpdir(), 'penstock-large-'));
let store = null;

beforeAll(async () => {
  store = await startMinio(join(scratch, 'store'));
  await store.createVersionedBucket(at.Bucket);
}, 600_000);

afterAll(async () => {
  await store?.close();
  rmSync(scratch, { recursive: true });
});

/** Each line starts with its offset, so that no two ranges are alike. */
function linesFrom(start) {
  const bytes = Buffer.alloc(UPLOAD_PART_BYTES, `${'x'.repeat(LINE_BYTES - 1)}\n`);
  for (let offset = 0; offset < bytes.length; offset += LINE_BYTES) bytes.write(String(start + offset), offset);
  return bytes;
}

/** Returns the object as its event gives it, and the checksum of its bytes. */
async function upload() {
  const { UploadId } = await store.client.send(new CreateMultipartUploadCommand(at));
  const starts = Array.from({ length: SIZE / UPLOAD_PART_BYTES }, (_, i) => i * UPLOAD_PART_BYTES);
  let checksum = 0;
  async function uploadPart(start) {
    const [Body, PartNumber] = [linesFrom(start), 1 + start / UPLOAD_PART_BYTES];
    checksum = crc32(Body, checksum);
    const { ETag } = await store.client.send(new UploadPartCommand({ ...at, UploadId, PartNumber, Body }));
    return { ETag, PartNumber };
  }
  const Parts = await Readable.from(starts).map(uploadPart, { concurrency: 4 }).toArray();
  const completion = new CompleteMultipartUploadCommand({ ...at, UploadId, MultipartUpload: { Parts } });
  const { ETag, VersionId } = await store.client.send(completion);
  const created = { key: at.Key, eTag: ETag, versionId: VersionId, size: SIZE };
  const record = { eventName: 'ObjectCreated:CompleteMultipartUpload', eventTime: new Date().toISOString() };
  const [object] = objectsOf({ Records: [{ ...record, s3: { bucket: { name: at.Bucket }, object: created } }] });
  return { object, checksum };
}

/** The bytes under a folder, every 5 ms until the test ends. */
function sampleDisk(folder) {
  const samples = [];
  const sizeOf = (entry) => statSync(join(entry.parentPath, entry.name), { throwIfNoEntry: false })?.size ?? 0;
  const timer = setInterval(() => {
    const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    samples.push(files.reduce((sum, file) => sum + sizeOf(file), 0));
  }, 5);
  onTestFinished(() => clearInterval(timer));
  return samples;
}

test('1 GB is read within a fetch budget of 128 MB, and a newer version does not disturb it', async () => {
  const { object, checksum } = await upload();
  const temporaryDirectory = join(scratch, 'fetch');
  mkdirSync(temporaryDirectory);
  const samples = sampleDisk(temporaryDirectory);
  const budgets = { maxFetchCapacityBytes: BUDGET, maxCacheCapacityBytes: 0 };
  const source = s3({ bucket: at.Bucket, ...store.options, ...budgets });
  const reading = defineReading({ source, format: lines() });
  await using connection = await source.connect(createRuntime({ temporaryDirectory }));
  const format = await reading.format.load();
  await using emitter = await connection.createEmitter({ ...reading, format, batchBytes: 8_000_000 });
  const partition = { id: 'large', members: [object] };
  await emitter.refreshPartitions([partition]);

  const read = { bytes: 0, checksum: 0 };
  const deadline = { isNear: () => false, isHard: false };
  for (let [txid, batch, meta] = [1]; !batch?.isLast; txid++) {
    batch = new BatchCollector();
    meta = await emitter.emitPartitionBatchNew({ txid, deadline }, batch, partition, meta);
    expect(batch.failures).toEqual([]);
    for (const { bytes } of batch.pieces.filter((piece) => piece.bytes.length > 0)) {
      read.bytes += bytes.length;
      read.checksum = crc32(bytes, read.checksum);
    }
    if (txid > 1) continue;
    // A reader that waits lets the fetcher run up against its budget.
    await expect.poll(() => samples.at(-1), { timeout: 60_000 }).toBeGreaterThan(0.8 * BUDGET);
    await store.client.send(new PutObjectCommand({ ...at, Body: 'newer\n' }));
  }

  expect(read).toEqual({ bytes: SIZE, checksum });
  expect((await connection.list({})).objects).toMatchObject([{ uri: object.uri, size: 'newer\n'.length }]);
  const peak = samples.reduce((most, sample) => Math.max(most, sample));
  console.info(`At most ${peak} bytes on disk, in ${samples.length} samples`);
  expect(peak).toBeLessThanOrEqual(BUDGET);
}, 600_000);
