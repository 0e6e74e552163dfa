import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { threadId } from 'node:worker_threads';
import { isUsageError, UsageError } from '../../shared/base/errors.ts';
import { checkVersion, FORMAT_VERSION, TABLES_VERSION } from '../../shared/base/format-version.ts';
import { maskCredentials } from '../../shared/base/url-secrets.ts';
import { foldName } from '../../shared/columns/schema.ts';
import type { SinkPlugin } from '../../shared/contracts/sink.ts';
import type { SinkRef, TableSinks } from '../../shared/ledger/records.ts';
import type { PipelineDefinition } from '../../shared/pipeline/define.ts';
import { sinkRefOf, tableSinksOf } from '../../shared/pipeline/references.ts';
import type { Routing } from '../../shared/pipeline/routing.ts';
import type { Job } from '../job/job.ts';
import { localFolderOf, resolveLocation, schemeOf } from '../job/paths.ts';
import { sinkOf } from '../job/sinks.ts';
import { realPathOf, respell, type Spelling, withSpellings } from '../job/spellings.ts';
import { shellWord, shownPath } from '../output/text.ts';

const LAST_RUN = 'run.json';

/** Where a run's rows go. The last two are set for a pipeline that has several tables. */
export interface Destinations {
  readonly sinks: readonly SinkRef[];
  readonly tableSinks?: TableSinks;
  readonly routing?: Routing;
}

/** What a state folder keeps of its last run, for the next one and for the other commands. */
export interface LastRun extends Destinations {
  /** With the credentials in its URLs masked. */
  readonly job: Job;
  /** The local paths of this run and of earlier ones. */
  readonly spellings: readonly Spelling[];
}

export const hasLastRun = (folder: string): boolean => existsSync(join(folder, LAST_RUN));

export function readLastRun(folder: string): LastRun {
  const last = lastRunIfIntact(folder);
  if (last) return last;
  throw new UsageError(
    `${shownPath(join(folder, LAST_RUN))} is damaged. It holds only the last run's options: run that command again to restore it`,
  );
}

/** Undefined when the file is absent or damaged. The ledger does not depend on it, so a run can do without. */
export function lastRunIfIntact(folder: string): LastRun | undefined {
  if (!hasLastRun(folder)) return undefined;
  const { v, job, sinks, tableSinks, routing, spellings } = parsed(readFileSync(join(folder, LAST_RUN), 'utf8')) ?? {};
  if (v !== undefined) checkVersion(v, `the state folder ${folder}`, [TABLES_VERSION]);
  if (!job || !Array.isArray(sinks)) return undefined;
  return {
    job,
    sinks: sinks.map((sink) => withLocation(sink, job)),
    tableSinks,
    routing,
    spellings: spellings ?? withSpellings([], job.paths),
  };
}

export function writeLastRun(folder: string, job: Job, destinations: Destinations, paths?: readonly string[]): void {
  const mask = (location: string): string => (schemeOf(location) ? maskCredentials(location) : location);
  const masked = { ...job, to: job.to && mask(job.to), paths: job.paths?.map(mask) };
  const spellings = withSpellings(lastRunIfIntact(folder)?.spellings ?? [], paths);
  const draft = join(folder, `.${LAST_RUN}.${process.pid}-${threadId}`);
  const v = destinations.routing ? TABLES_VERSION : FORMAT_VERSION;
  const text = JSON.stringify({ v, job: masked, ...destinations, spellings }, null, 2);
  writeFileSync(draft, `${text}\n`, { flush: true });
  renameSync(draft, join(folder, LAST_RUN));
}

/** Whether the last run had other options, whatever it was given to read and write. */
export function hadOtherOptions(last: LastRun | undefined, job: Job): boolean {
  const optionsOf = ({
    paths: _paths,
    include: _in,
    exclude: _ex,
    to: _to,
    table: _table,
    events,
    earlierEventFiles,
    rejectRetention,
    stageAll,
    batchBytes,
    ...options
  }: Job): Job => options;
  return last !== undefined && !isDeepStrictEqual(optionsOf(last.job), optionsOf(job));
}

/** The flags of an earlier job that this one lacks, among those whose absence leaks a field or spoils a column. */
export function omittedFlags(earlier: Job, job: Job): string[] {
  if (job.pipeline !== undefined) return [];
  const fields = earlier.drop?.filter((field) => !job.drop?.some((other) => foldName(other) === foldName(field)));
  const omitted = {
    '--drop': fields?.join(','),
    '--columns': job.columns === undefined && job.schema === undefined && earlier.columns,
    '--on-type-change': job.onTypeChange === undefined && earlier.onTypeChange === 'widen' && 'widen',
    '--delete-when': job.deleteWhen === undefined && earlier.deleteWhen,
  };
  return Object.entries(omitted).flatMap(([flag, value]) => (value ? `${flag} ${shellWord(value)}` : []));
}

/** The job with its paths spelled as earlier runs did. */
export function respelled<Paths extends Pick<Job, 'paths'>>(job: Paths, last: LastRun | undefined): Paths {
  if (!job.paths || !last) return job;
  return { ...job, paths: job.paths.map((path) => respell(path, last.spellings)) };
}

export const isSameDestination = (a: SinkRef, b: SinkRef): boolean =>
  a.name === b.name && a.location === b.location && a.layout === b.layout;

export const sinkRefsOf = (sinks: Readonly<Record<string, SinkPlugin>>): SinkRef[] =>
  Object.entries(sinks).map(([name, plugin]) => localRefOf(name, plugin));

/** With a local folder known by its real path. */
function localRefOf(name: string, plugin: SinkPlugin): SinkRef {
  const folder = localFolderOf(plugin.files?.to && resolveLocation(plugin.files.to));
  const { location } = sinkRefOf(name, { ...plugin, ...(folder && { location: realPathOf(folder) }) });
  return { ...sinkRefOf(name, plugin), location };
}

export function destinationsOf(pipeline: PipelineDefinition): Destinations {
  const sinks = sinkRefsOf(pipeline.sinks);
  return { sinks, tableSinks: tableSinksOf(pipeline, sinks, localRefOf), routing: pipeline.routing };
}

/** Release 0.1 stored no sink locations, so this derives them from the run's flags. */
function withLocation(sink: SinkRef, job: Job): SinkRef {
  try {
    const plugin = sink.location === undefined ? sinkOf(job) : undefined;
    return plugin ? { ...sinkRefsOf({ [sink.name]: plugin })[0], target: sink.target } : sink;
  } catch (error) {
    if (isUsageError(error)) return sink;
    throw error;
  }
}

function parsed(text: string): (Partial<LastRun> & { v?: unknown }) | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The state folder keeps no password or signature. */
export function refuseMasked({ to, paths = [] }: Job): void {
  const masked = [to ?? '', ...paths].find((location) => location.includes('://') && location.includes('***'));
  if (!masked) return;
  throw new UsageError(
    `the secret in ${masked} was not saved; give that URL again${masked === to ? ' with --to' : ''}`,
  );
}
