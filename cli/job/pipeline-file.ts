import { existsSync } from 'node:fs';
import { registerHooks } from 'node:module';
import { pathToFileURL } from 'node:url';
import { isUsageError, messageOf, UsageError } from '../../shared/base/errors.ts';
import type { PipelineDefinition } from '../../shared/pipeline/define.ts';
import { checkTextImports } from '../../shared/pipeline/text-imports.ts';

/** Loads a pipeline file through esbuild, as the construct does, so that one that deploys also runs here. */
export async function importPipeline(file: string): Promise<PipelineDefinition> {
  if (!existsSync(file)) throw new UsageError(`there is no pipeline file ${file}`);
  let exported: Partial<PipelineDefinition> | undefined;
  try {
    exported = await importAs(`${pathToFileURL(file).href}?bundled`, await bundle(file));
  } catch (error) {
    throw new UsageError(`${file}${isUsageError(error) ? ':' : ' failed to load:'} ${messageOf(error)}`, {
      cause: error,
    });
  }
  if (exported?.rules && exported.sinks) return exported as PipelineDefinition;
  throw new UsageError(`${file} does not export a pipeline; end it with: export default definePipeline({ ... })`);
}

async function bundle(file: string): Promise<string> {
  const { build } = await import('esbuild');
  const { outputFiles } = await build({
    entryPoints: [file],
    bundle: true,
    write: false,
    format: 'esm',
    platform: 'node',
    target: 'node24',
    packages: 'external',
    logLevel: 'silent',
    plugins: [
      checkTextImports,
      {
        // Resolve `penstock` to the bundle that is already loaded, whether or not a copy is installed beside the file.
        name: 'penstock',
        setup: (bundler) =>
          bundler.onResolve({ filter: /^penstock$/ }, () => ({
            path: import.meta.resolve('#bundled'),
            external: true,
          })),
      },
    ],
  });
  return outputFiles[0].text;
}

/** The code keeps the file's own URL, so that its packages and `import.meta` resolve from there, and nothing is written. */
async function importAs(url: string, source: string): Promise<Partial<PipelineDefinition> | undefined> {
  const hooks = registerHooks({
    load: (asked, context, next) =>
      asked.endsWith('?bundled') ? { format: 'module', source, shortCircuit: true } : next(asked, context),
  });
  try {
    return (await import(url)).default;
  } finally {
    hooks.deregister();
  }
}
