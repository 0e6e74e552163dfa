import { globSync, readFileSync } from 'node:fs';
import { defineConfig } from 'vitest/config';

const SLOW = 'test/**/*.slow.test.ts';
const QUICK = { include: ['test/**/*.test.ts'], exclude: ['test/services/**', SLOW] };

// Sharing a process saves loading the SDK, CDK and the stages for each file. A module can only be mocked in a new one.
const mocking = globSync(QUICK.include, { exclude: QUICK.exclude }).filter((file) =>
  readFileSync(file, 'utf8').includes('vi.mock('),
);

export default defineConfig({
  test: {
    maxWorkers: '100%',
    // Tests make much garbage that dies young.
    execArgv: ['--min-semi-space-size=32'],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    globalSetup: 'test/support/compile-cache.ts',
    // No test may reach AWS: whatever forgets its endpoint meets a closed loopback port.
    env: {
      AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
      AWS_ACCESS_KEY_ID: 'test',
      AWS_SECRET_ACCESS_KEY: 'test',
      AWS_REGION: 'us-east-1',
      AWS_EC2_METADATA_DISABLED: 'true',
      CDK_DISABLE_CLI_TELEMETRY: 'true',
      CDK_DISABLE_VERSION_CHECK: 'true',
    },
    projects: [
      {
        extends: true,
        test: {
          name: 'quick',
          include: QUICK.include,
          exclude: [...QUICK.exclude, ...mocking],
          isolate: false,
          setupFiles: 'test/support/reset.ts',
        },
      },
      { extends: true, test: { name: 'quick-isolated', include: mocking } },
      { extends: true, test: { name: 'slow', include: [SLOW] } },
      { extends: true, test: { name: 'services', include: ['test/services/**/*.test.ts'], fileParallelism: false } },
    ],
  },
});
