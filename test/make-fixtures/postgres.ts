import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createRuntime } from '../../shared/platform/runtime/create.ts';
import { postgres } from '../../shared/sinks/postgres/index.ts';
import { eventOf } from '../../shared/testing/index.ts';
import { startPostgres } from '../services/postgres-server.ts';
import { STORED } from '../sinks/postgres/stored-commits.ts';

/** A dump of the sink's tables and its bookkeeping tables. */
export async function makePostgres(target) {
  const { url, bin, stop } = await startPostgres();
  try {
    for (const { options, onOverwrite, commits } of Object.values(STORED)) {
      const plugin = postgres({ url, ...options });
      const sink = await plugin.create();
      const runtime = createRuntime({ temporaryDirectory: tmpdir() });
      await sink.customize(plugin.parameters, { pipelineName: 'fixture', sinkName: 'db', runtime, onOverwrite });
      await sink.handshake();
      for (const commit of commits) await sink.transfer(eventOf(commit));
      await sink.close();
    }
    const dump = execFileSync(join(bin, 'pg_dump'), ['--inserts', '--no-owner', url], { encoding: 'utf8' });
    // Without comments, session settings and psql's own commands.
    writeFileSync(target, dump.replace(/^(--|\\|SET |SELECT pg_catalog\.set_config|$).*\n/gm, ''));
  } finally {
    stop();
  }
}
