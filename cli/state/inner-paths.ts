import { isDeepStrictEqual } from 'node:util';
import { UsageError } from '../../shared/base/errors.ts';
import type { SourceConnection } from '../../shared/contracts/source.ts';
import { listPages } from '../../shared/operations/audit.ts';
import { type Routing, routesOf } from '../../shared/pipeline/routing.ts';
import { type Located, pathOf } from '../../shared/sources/paths.ts';
import { type Job, readingOfJob } from '../job/job.ts';
import { localPathsOf, uriOf } from '../job/paths.ts';
import { sourceOf } from '../job/sources.ts';
import { shownUri } from '../output/text.ts';
import type { LastRun } from './last-run.ts';

/**
 * A file's tables follow from its path below the folder that is named. So under a folder within the last run's, it
 * may have other tables or none: a run would load it twice, and an audit would not miss it.
 */
export async function refuseInnerPaths(
  { paths, pipeline }: Pick<Job, 'paths' | 'pipeline'>,
  source: Pick<SourceConnection, 'list'> & Located,
  { job, routing }: LastRun,
  advice: string,
): Promise<void> {
  if (!routing || !paths) return;
  const earlier = job.paths
    ? sourceOf(job.paths, [])
    : (await readingOfJob({ pipeline: pipeline ?? job.pipeline })).source;
  const locations = job.paths ?? localPathsOf(earlier) ?? [earlier.location];
  const folders = locations.map((location) => uriOf(location).replace(/\/*$/, '/'));
  const folderOf = (uri: string): string | undefined =>
    folders.find((folder) => uri.startsWith(folder) && uri !== folder);
  if (!paths.map(uriOf).some(folderOf)) return;
  for await (const page of listPages(source)) {
    for (const { uri } of page) {
      const folder = folderOf(uri);
      if (!folder) continue;
      const [before, now] = [earlier, source].map((located) => tablesAt(routing, pathOf(located, uri)));
      if (before.length === 0 || isDeepStrictEqual(before, now)) continue;
      throw new UsageError(
        `${shownUri(uri)} goes to ${before.join(' and ')} by its path below ${shownUri(folder)}, which the last run read, and to ${now.join(' and ') || 'no table'} by its path below what you named. ${advice}`,
      );
    }
  }
}

function tablesAt(routing: Routing, path: string): string[] {
  const routes = routesOf(routing, path);
  return typeof routes === 'string' ? [] : routes.map(({ table }) => `table ${table}`);
}
