// node test/make-fixtures/main.ts <folder>. Stores work in flight as the built code does, beside the folder's pipelines.
import { existsSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { makeLedgers } from './ledgers.ts';
import { makePostgres } from './postgres.ts';
import { makeStack } from './stack.ts';
import { makeState } from './state.ts';

const folder = resolve(process.argv[2]);
const asJson = (make) => async (path) => writeFileSync(path, `${JSON.stringify(await make(), null, 1)}\n`);
const MAKERS = {
  'ledgers.json': asJson(makeLedgers),
  'in-flight.json': asJson(() => makeStack(join(folder, 'in-flight.pipeline.ts'))),
  'postgres.sql': makePostgres,
  state: (path) => makeState(join(folder, 'pipeline.ts'), path),
};

// A fixture shows what a release stored, so none is ever written again.
for (const [name, make] of Object.entries(MAKERS)) if (!existsSync(join(folder, name))) await make(join(folder, name));
