import { resolve } from 'node:path';
import { UsageError } from '../../shared/base/errors.ts';
import { isStream } from '../../shared/ledger/objects.ts';
import { planReplay } from '../../shared/operations/replay/plan.ts';
import { requirementsIdOf } from '../../shared/pipeline/references.ts';
import { hasTable } from '../../shared/pipeline/routing.ts';
import { tableOf } from '../../shared/pipeline/tables.ts';
import { followsSource } from '../../shared/stages/generations.ts';
import { tablesOf } from '../../shared/stages/tables.ts';
import type { ExitStatus } from '../arguments/exit.ts';
import type { DeliveryFlags, ReadingFlags, TargetFlags } from '../arguments/flags.ts';
import { prepareEventFile, withEarlierEventFiles } from '../job/event-files.ts';
import { refuseUnwritable } from '../job/folders.ts';
import { jobOf, pipelineOf } from '../job/job.ts';
import { refuseLoop } from '../job/loops.ts';
import { refuseMixedFolders } from '../job/mixed-folders.ts';
import { connectSource } from '../job/source-connection.ts';
import { counted, say } from '../output/text.ts';
import { listOnce } from '../runner/listing.ts';
import { blankLedger } from '../runner/local-context.ts';
import { LocalRun, type RunHooks } from '../runner/local-run.ts';
import { refuseMovedFiles } from '../runner/moved-files.ts';
import { warnOfFilesReadInPart } from '../runner/read-in-part.ts';
import { type RunResult, summarize } from '../runner/summary.ts';
import { watch } from '../runner/watch.ts';
import { CachedChecksums } from '../state/checksums.ts';
import { resolveDestinations } from '../state/destinations.ts';
import { defaultStateFolder, markWatched, resetStateFolder, stateFlagFor } from '../state/folder.ts';
import { refuseInnerPaths } from '../state/inner-paths.ts';
import { hadOtherOptions, lastRunIfIntact, omittedFlags, respelled } from '../state/last-run.ts';
import { checkOnly } from '../target/tables.ts';

interface RunFlags extends ReadingFlags, DeliveryFlags, TargetFlags {
  readonly reset?: boolean;
  readonly watch?: boolean;
  readonly workers?: number;
}

export const run = async (paths: string[], flags: RunFlags): Promise<ExitStatus> => (await load(paths, flags)).status;

/** The work of `run` and of `runPipeline`. */
export async function load(paths: readonly string[], flags: RunFlags, hooks: RunHooks = {}): Promise<RunResult> {
  const given = jobOf(paths, flags);
  const stateFolder =
    flags.state === undefined ? defaultStateFolder(given, await pipelineOf(given)) : resolve(flags.state);
  const last = lastRunIfIntact(stateFolder);
  const kept = { rejectRetention: last?.job.rejectRetention, ...respelled(given, last) };
  const job = withEarlierEventFiles(flags.reset ? given : kept, last?.job);
  const pipeline = await pipelineOf(job, stateFolder);
  checkOnly(pipeline.routing, flags.only);
  if (flags.reset && flags.only !== undefined) throw new UsageError('--reset forgets every table; leave out --only');
  refuseLoop(job, pipeline);
  refuseUnwritable(pipeline, stateFolder);
  refuseMixedFolders(pipeline);
  prepareEventFile(job, pipeline);
  const checksums = new CachedChecksums(stateFolder, flags);
  await using source = await connectSource(pipeline.source, { checksums });
  // Before the state is touched, so that a mistyped path leaves nothing behind and resets nothing.
  const firstPage = await source.list({});
  if (last && !flags.reset && JSON.stringify(last.routing) === JSON.stringify(pipeline.routing))
    await refuseInnerPaths(job, source, last, 'Name that folder, and narrow it with --only or --include');
  if (last && !flags.reset) await refuseMovedFiles(stateFolder, last, source, firstPage.objects);
  if (flags.reset) {
    // Validate the sinks against an empty ledger first, so that a refused run resets nothing.
    await resolveDestinations(blankLedger(), pipeline, last);
  }
  const isReplacing = followsSource(pipeline.onOverwrite, Object.values(pipeline.sinks));
  if (flags.reset && resetStateFolder(stateFolder))
    say(
      `Forgot what was loaded. The rows delivered before stay ${isReplacing ? 'until their file is loaded again' : 'where they are'}.`,
    );
  const canReload = Object.values(pipeline.sinks).every(({ hasGenerations }) => hasGenerations);
  const reloadAll = `penstock reload --all${stateFlagFor(stateFolder)}`;
  const beforeReset = ' Before a --reset, remove the rows delivered so far, or they will be there twice.';
  const caveat = hadOtherOptions(last, job)
    ? `\nThe changed options apply only to new files.${canReload ? '' : beforeReset}`
    : '';

  await using local = await LocalRun.start(job, pipeline, stateFolder, { ...flags, ...hooks });
  checksums.startSaving();
  using _watched = flags.watch ? markWatched(stateFolder) : undefined;
  const omitted = last && !flags.reset ? omittedFlags(last.job, job) : [];
  if (omitted.length > 0)
    say(`Warning: the last run or reload had ${omitted.join(' ')}. This run does not, so it loads files without that.`);
  if (caveat || job.pipeline !== undefined) {
    for (const context of await tablesOf(local.context)) {
      if (!hasTable(pipeline.routing, context.table)) continue;
      if (caveat) await warnOfFilesReadInPart(context);
      const requirements = requirementsIdOf(tableOf(pipeline, context.table));
      for (const retry of await planReplay(context, { requirements })) await retry.run();
    }
  }
  const { errors: listingErrors, leftOut, taken } = await listOnce(local, pipeline, source, firstPage);
  let errors = [...listingErrors, ...(await local.settle())];
  if (flags.watch) errors = await watch(local, pipeline, source, errors, stateFlagFor(stateFolder), taken);
  else errors.push(...leftOut.map((what) => new Error(what)));

  const noun = firstPage.objects.some(isStream) ? 'stream' : 'file';
  const whenIdle = (skipped: number): string =>
    skipped === 0
      ? `Found no files in ${pipeline.source.location}.`
      : `Nothing new: ${counted(skipped, noun)} loaded before. To load everything again, ${canReload ? `run: ${reloadAll}` : 'add --reset.'}${caveat}`;
  return await summarize(local, errors, { json: flags.json, stateFlag: stateFlagFor(stateFolder), whenIdle });
}
