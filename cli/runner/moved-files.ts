import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { UsageError } from '../../shared/base/errors.ts';
import type { SourceObject } from '../../shared/contracts/source.ts';
import type { Ledger } from '../../shared/ledger/ledger.ts';
import { type Located, pathOf } from '../../shared/sources/paths.ts';
import { tablesOf } from '../../shared/stages/tables.ts';
import { uriOf } from '../job/paths.ts';
import { shellWord, shownUri } from '../output/text.ts';
import type { LastRun } from '../state/last-run.ts';
import { openStores } from './local-context.ts';

const MAX_EARLIER_PATHS = 10;
const MAX_FILES = 100;

/** The ledger knows a file by its path, so the files of a folder that was moved would all be loaded twice. */
export async function refuseMovedFiles(
  stateFolder: string,
  last: LastRun,
  source: Located,
  listed: readonly SourceObject[],
): Promise<void> {
  const missing = last.spellings.slice(-MAX_EARLIER_PATHS).filter(({ path }) => !existsSync(path));
  const files = listed.filter(({ uri }) => uri.startsWith('file:')).slice(0, MAX_FILES);
  if (missing.length === 0 || files.length === 0) return;
  using stores = openStores(stateFolder, last);
  for (const { ledger } of await tablesOf(stores))
    for (const { path } of missing) await refuseMovedFrom(path, ledger, source, files);
}

async function refuseMovedFrom(
  missing: string,
  ledger: Ledger,
  source: Located,
  files: readonly SourceObject[],
): Promise<void> {
  const earlierPathOf = ({ uri }: SourceObject): string =>
    basename(fileURLToPath(uri)) === basename(missing) ? missing : join(missing, pathOf(source, uri));
  const earlier = files.map((file) => ({ ...file, uri: uriOf(earlierPathOf(file)) }));
  const [claims, earlierClaims] = await Promise.all([files, earlier].map((all) => ledger.claims.getMany(all)));
  for (const [i, claim] of earlierClaims.entries()) {
    if (!claim || claims[i]) continue;
    const { candidates = [] } = (await ledger.partitions.get(claim.partition)) ?? {};
    // A move keeps a file's time, and a new delivery of the same bytes does not.
    if (!candidates.some(({ uri, time }) => uri === claim.uri && time === files[i].time)) continue;
    throw new UsageError(
      `${shownUri(files[i].uri)} was loaded as ${shownUri(claim.uri)}, and a file is known by its full path, so its rows would be there twice. Move it back, or make ${shellWord(missing)} a link to its new place and name that. To load such files again, touch them`,
    );
  }
}
