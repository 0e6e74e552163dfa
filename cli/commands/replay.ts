import { UsageError } from '../../shared/base/errors.ts';
import { planReplay, type ReplayRequest } from '../../shared/operations/replay/plan.ts';
import type { ReplayContext, ReplayStep } from '../../shared/operations/replay/step.ts';
import { hasTable, type Routing } from '../../shared/pipeline/routing.ts';
import type { InTable } from '../../shared/stages/messages.ts';
import { EXIT, type ExitStatus } from '../arguments/exit.ts';
import type { DeliveryFlags, ReadingFlags, TargetFlags } from '../arguments/flags.ts';
import { prepareEventFile } from '../job/event-files.ts';
import { refuseUnwritable } from '../job/folders.ts';
import { jobOf } from '../job/job.ts';
import { refuseMixedFolders } from '../job/mixed-folders.ts';
import { connectSource } from '../job/source-connection.ts';
import { counted, print, printJson, say, shownUri } from '../output/text.ts';
import { localContext, openStores } from '../runner/local-context.ts';
import { LocalRun } from '../runner/local-run.ts';
import { summarize } from '../runner/summary.ts';
import { uncachedChecksums } from '../state/checksums.ts';
import { stateFlagFor } from '../state/folder.ts';
import { resume } from '../state/resume.ts';
import { chosenTables } from '../target/tables.ts';

interface ReplayFlags extends ReadingFlags, DeliveryFlags, TargetFlags, ReplayRequest {
  readonly dryRun?: boolean;
  readonly workers?: number;
}

type TableStep = ReplayStep & InTable;

const NOTHING = 'Nothing to replay.';

const warn = (message: string): void => say(`Warning: ${message}`);

export async function replay(paths: string[], flags: ReplayFlags): Promise<ExitStatus> {
  if (flags.stack !== undefined) return replayStack(flags.stack, paths, flags);
  const { stateFolder, job, pipeline, destinations, uriOf } = await resume(paths, flags);
  const request: ReplayRequest = {
    ...flags,
    prefix: flags.prefix && uriOf(flags.prefix),
    connectSource: () => connectSource(pipeline.source, { checksums: uncachedChecksums(stateFolder) }),
  };
  // A file's rejects were stored already decoded, so only a stream's can be read in another encoding.
  if (flags.rejects && flags.encoding !== undefined && !pipeline.source.wrapFormat) {
    throw new UsageError(
      "--encoding cannot fix a file's rejects; use penstock reload --encoding. If the sink cannot delete rows, remove the rows delivered so far, and add --encoding and --reset to penstock run",
    );
  }

  if (flags.dryRun) {
    using stores = openStores(stateFolder, destinations, { only: flags.only, rejectRetention: job.rejectRetention });
    const context = localContext(stores, { stopFlag: new Int32Array(1), send() {}, report() {} });
    printPlan(await planByTable(context, pipeline.routing, request), flags);
    return EXIT.ok;
  }
  refuseUnwritable(pipeline, stateFolder);
  refuseMixedFolders(pipeline);
  prepareEventFile(job, pipeline);
  await using local = await LocalRun.start(job, pipeline, stateFolder, flags);
  const steps = await planByTable(local.context, pipeline.routing, request);
  for (const step of steps) if (step.kind === 'expired') say(`Will ${actionOf(step)}`);
  while (steps.length > 0 && !local.isStopping) await steps.shift()?.run();
  const errors = await local.settle();
  if (steps.length > 0) errors.push(new Error('stopped before every step of the replay had started; run it again'));
  const { status } = await summarize(local, errors, {
    json: flags.json,
    stateFlag: stateFlagFor(stateFolder),
    whenIdle: () => NOTHING,
  });
  return status;
}

/** The functions do the work: this only writes the ledger's records and sends their messages. */
async function replayStack(name: string, paths: string[], flags: ReplayFlags): Promise<ExitStatus> {
  if (Object.keys(jobOf(paths, flags)).length > 0) {
    throw new UsageError(
      'a stack replays with the pipeline that is deployed; change the pipeline file and deploy it first',
    );
  }
  using stack = await (await import('../target/stack.ts')).openStack(name, flags.only);
  const steps = await planByTable(stack, stack.routing, {
    ...flags,
    prefix: flags.prefix && stack.uriOf(flags.prefix),
    connectSource: () => stack.connectSource({}),
  });
  if (!flags.dryRun) for (const step of steps) await step.run();
  const isAboutFailures = flags.sink === undefined && !flags.rejects;
  const deadLetters = isAboutFailures ? await (flags.dryRun ? stack.deadLetters() : stack.drainDeadLetters()) : 0;
  printPlan(steps, flags, deadLetters);
  return EXIT.ok;
}

async function planByTable(
  context: ReplayContext,
  routing: Routing | undefined,
  request: ReplayRequest,
): Promise<TableStep[]> {
  const hasSink = ({ sinks }: ReplayContext): boolean => sinks.some(({ name }) => name === request.sink);
  const steps: TableStep[] = [];
  for (const scope of await chosenTables({ ...context, routing })) {
    const skipsSink = hasSink(context) && !hasSink(scope);
    if (skipsSink || !hasTable(routing, scope.table)) continue;
    for (const step of await planReplay(scope, { ...request, warn })) steps.push({ ...step, table: scope.table });
  }
  return steps;
}

const STEP_DESCRIPTIONS: Record<ReplayStep['kind'], (count: number) => string> = {
  forget: () => 'forget the layout and the types of',
  redrive: () => 'resume',
  retry: () => 'retry',
  deliver: (count) => `deliver ${counted(count, 'row')} of`,
  reread: (count) => `reread ${counted(count, 'reject')} of`,
  offer: (count) => `resend ${counted(count, 'refused row')} of`,
  expired: (count) => `skip ${counted(count, 'expired reject')} of`,
  withdraw: () => 'cancel the resending of refused rows of',
};

function actionOf({ kind, uris, count = 0, table }: TableStep): string {
  const others = uris.length > 1 ? ` and ${counted(uris.length - 1, 'other file')}` : '';
  return `${STEP_DESCRIPTIONS[kind](count)} ${uris.length > 0 ? shownUri(uris[0]) : kind === 'forget' ? "the sink's location" : 'a file group that is not fetched yet'}${others}${table ? ` in table ${table}` : ''}`;
}

function printPlan(steps: readonly TableStep[], { json, dryRun }: ReplayFlags, deadLetters = 0): void {
  const actions = steps.map(actionOf);
  if (deadLetters > 0) actions.push(`handle ${counted(deadLetters, 'dead letter')} again`);
  if (json) printJson({ steps, deadLetters });
  else print(actions.map((action) => `${dryRun ? 'Would' : 'The stack will'} ${action}`).join('\n') || NOTHING);
}
