import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { build } from 'esbuild';
import { buildKernel } from './build-kernel.ts';

const BUNDLED = /^(apache-arrow|hyparquet|flatbuffers|tslib)\b/;

rmSync('dist', { recursive: true, force: true });
for (const name of ['reading', 'parquet']) await buildKernel(name);

// The library is compiled file by file, so that a function's bundle can leave out what its stage does not run.
execFileSync('tsc', ['--project', 'tsconfig.build.json'], { stdio: 'inherit' });

// The command line is bundled, since loading hundreds of modules would take longer than a small run does.
// So is the library that its pipeline files import.
await build({
  entryPoints: ['cli/main.ts', 'cli/runner/worker.ts', 'cli/library/run-thread.ts', 'shared/index.ts'],
  entryNames: '[name]',
  outdir: 'dist/cli',
  bundle: true,
  splitting: true,
  inject: ['scripts/common-modules.ts'],
  logOverride: { 'ignored-bare-import': 'silent' },
  // Also inlines constants, which a bundle would otherwise turn into variables.
  minifySyntax: true,
  format: 'esm',
  platform: 'node',
  target: 'node24',
  plugins: [
    {
      name: 'packages',
      setup: (bundler) =>
        bundler.onResolve({ filter: /^[^.]/ }, ({ path, kind }) =>
          kind === 'entry-point' || BUNDLED.test(path) ? undefined : { external: true },
        ),
    },
  ],
});

// It has to run on an old Node, to say that it is too old.
await build({ entryPoints: ['cli/penstock.ts'], outfile: 'dist/penstock.js', format: 'esm', target: 'node14' });
