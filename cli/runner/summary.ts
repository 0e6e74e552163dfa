import { tablesOf } from '../../shared/stages/tables.ts';
import { EXIT, type ExitStatus } from '../arguments/exit.ts';
import { jsonByTable, labelled } from '../output/by-table.ts';
import { explain, isBadUsage, isBug } from '../output/errors.ts';
import { counted, printJson, say, shownUri } from '../output/text.ts';
import { unroutedLines } from '../output/unrouted.ts';
import type { RunCounts, RunSummary } from './counts.ts';
import type { LocalRun } from './local-run.ts';
import type { TableError } from './pool.ts';
import type { RunLog } from './run-log.ts';
import { summarizeTable, type TableSummary } from './table-summary.ts';

const NO_COUNTS: RunCounts = {
  objectsLoaded: 0,
  objectsSkipped: 0,
  objectsFailed: 0,
  rowsRead: 0,
  rowsDelivered: 0,
  rowsRejected: 0,
  valuesRescued: 0,
};

export interface SummaryOptions {
  readonly json?: boolean;
  /** What the other commands need in order to find this run's state. */
  readonly stateFlag: string;
  /** The message to print instead of the counts when the run had nothing to do. */
  whenIdle(skipped: number): string | undefined;
}

export interface RunResult {
  readonly status: ExitStatus;
  readonly summary: RunSummary;
  /** What failed or is unfinished, for a caller that may not read what was printed. */
  readonly problems: readonly string[];
}

/** Says how a run ended. */
export async function summarize(
  run: LocalRun,
  errors: readonly TableError[],
  options: SummaryOptions,
): Promise<RunResult> {
  const { log } = run;
  const tables: TableSummary[] = [];
  for (const context of await tablesOf(run.context))
    tables.push(await summarizeTable(context, log.of(context.table), options.stateFlag, run.repairTarget));

  run.progress.clear();
  const isIdle = tables.every((table) => table.isIdle) && errors.length === 0 && !run.isStopping;
  const skipped = tables.reduce((sum, { counts }) => sum + counts.objectsSkipped, 0);
  const idleMessage = isIdle && (skipped > 0 || log.unrouted.size === 0) && options.whenIdle(skipped);
  if (idleMessage) say(idleMessage);
  for (const { table, headline, lines, ...summary } of tables) {
    const isShown = table === undefined ? !isIdle : !summary.isIdle;
    if (isShown) say(labelled(table, headline));
    for (const line of lines) say(table && isShown ? `  ${line}` : labelled(table, line));
  }
  for (const line of leftOutLines(log)) say(line);
  const messages = new Set(errors.map((error) => labelled(error.table, explain(error))));
  for (const message of messages) say(`penstock: ${message}`);
  if (process.env.PENSTOCK_DEBUG) for (const error of errors) say(error.stack ?? '');
  else if (errors.some(isBug)) say('That is a fault in code, such as a plugin. To see where, set PENSTOCK_DEBUG=1.');
  const nextStep = errors.some(isBadUsage) ? 'Fix that, and run' : 'Run this';
  for (const { table, unfinished } of tables)
    if (unfinished) say(labelled(table, `${unfinished} unfinished. ${nextStep} again to resume from the last commit.`));
  const summary = countsOf(run, tables);
  if (options.json) printJson(summary);
  const gaps = tables
    .filter(({ hasGaps }) => hasGaps)
    .flatMap(({ table, headline, lines, unfinished }) => [
      labelled(table, unfinished ? `${headline} ${unfinished} unfinished.` : headline),
      ...lines,
    ]);
  return { status: exitStatusOf(tables, errors), summary, problems: [...messages, ...gaps] };
}

function exitStatusOf(tables: readonly TableSummary[], errors: readonly TableError[]): ExitStatus {
  if (errors.some(isBadUsage)) return EXIT.usage;
  if (errors.length > 0 || tables.some(({ hasGaps }) => hasGaps)) return EXIT.failed;
  return tables.some(({ hasRejects }) => hasRejects) ? EXIT.rejects : EXIT.ok;
}

function leftOutLines({ jobFiles, unrouted }: RunLog): string[] {
  const [jobFile] = jobFiles;
  return [
    ...(jobFile
      ? [`Skipped ${counted(jobFiles.size, 'file')} left by Spark or Hadoop, such as ${shownUri(jobFile)}.`]
      : []),
    ...unroutedLines(Array.from(unrouted, ([uri, reason]) => ({ uri, reason }))),
  ];
}

function countsOf({ log, context }: LocalRun, tables: readonly TableSummary[]): RunSummary {
  const counts = jsonByTable(
    tables.map(({ table, counts }) => ({ table, json: counts })),
    NO_COUNTS,
  );
  const objectsSkipped = (counts.objectsSkipped as number) + log.jobFiles.size;
  const objectsUnrouted = context.tableSinks && log.unrouted.size;
  // Through JSON, so that a program gets no key that `--json` leaves out.
  return JSON.parse(JSON.stringify({ ...counts, objectsSkipped, objectsUnrouted }));
}
