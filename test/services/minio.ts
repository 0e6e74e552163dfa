import { join } from 'node:path';
import { CreateBucketCommand, PutBucketVersioningCommand } from '@aws-sdk/client-s3';
import { vi } from 'vitest';
import { createS3Client } from '../../shared/platform/aws/clients.ts';
import { startDaemon } from './support/daemon.ts';
import { freePort, fromCondaForge } from './support/install.ts';

const credentials = { accessKeyId: 'test', secretAccessKey: 'test-secret' };

/** MinIO, which has versions, with its files in `folder`. `options` points an S3 source at it. */
export async function startMinio(folder) {
  const minio = join(fromCondaForge('minio', ['minio-server']), 'bin/minio');
  const port = await freePort();
  const stop = await startDaemon(port, 'env', [
    `MINIO_ROOT_USER=${credentials.accessKeyId}`,
    `MINIO_ROOT_PASSWORD=${credentials.secretAccessKey}`,
    'MINIO_UPDATE=off',
    'MINIO_CALLHOME_ENABLE=off',
    'MINIO_BROWSER=off',
    minio,
    'server',
    `--address=127.0.0.1:${port}`,
    `--certs-dir=${join(folder, 'certs')}`,
    join(folder, 'data'),
  ]);
  const options = { endpoint: `http://127.0.0.1:${port}`, credentials };
  const client = createS3Client(options);
  return {
    options,
    client,
    async createVersionedBucket(Bucket) {
      // It listens before it can answer.
      await vi.waitFor(() => client.send(new CreateBucketCommand({ Bucket })), { timeout: 60_000, interval: 200 });
      await client.send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } }));
    },
    async close() {
      client.destroy();
      await stop();
    },
  };
}
