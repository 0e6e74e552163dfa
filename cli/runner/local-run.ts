import { addAbortListener } from 'node:events';
import { availableParallelism } from 'node:os';
import { setTimeout } from 'node:timers/promises';
import { maskCredentials } from '../../shared/base/url-secrets.ts';
import type { PipelineDefinition } from '../../shared/pipeline/define.ts';
import type { Context } from '../../shared/stages/context.ts';
import type { Report } from '../../shared/stages/reports.ts';
import { sweep } from '../../shared/stages/sweep/sweep.ts';
import type { RepairTarget } from '../../shared/typing/advice/rescue-advice.ts';
import { EXIT } from '../arguments/exit.ts';
import type { Job } from '../job/job.ts';
import { localPathsOf, schemeOf } from '../job/paths.ts';
import { resolveDestinations } from '../state/destinations.ts';
import { prepareStateFolder } from '../state/folder.ts';
import { lastRunIfIntact, writeLastRun } from '../state/last-run.ts';
import { deleteExpiredRejects } from '../state/reject-retention.ts';
import type { RunProgress } from './counts.ts';
import { localContext, openStores, type Stores } from './local-context.ts';
import { Pool, type TableError } from './pool.ts';
import { Progress } from './progress.ts';
import type { WorkerSetup } from './protocol.ts';
import { RunLog } from './run-log.ts';

const MAX_DEFAULT_WORKERS = 8;
/** How often a run that watches looks for expired rejects. */
const EXPIRY_INTERVAL_MS = 60 * 60 * 1000;
const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

export interface RunHooks {
  /** Stops the run at its next commit. */
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: RunProgress) => void;
}

export interface RunOptions extends RunHooks {
  readonly workers?: number;
  /** The one table to work on. */
  readonly only?: string;
  readonly watch?: boolean;
}

/** The main thread's handle on a local run: its worker pool, its progress and its stop signal. */
export class LocalRun implements AsyncDisposable {
  readonly context: Context;
  readonly repairTarget: Pick<RepairTarget, 'definedBy' | 'needsUrl'>;
  readonly log = new RunLog();
  readonly progress: Progress;
  readonly #stores: Stores;
  readonly #stateFolder: string;
  readonly #pool: Pool;
  readonly #stopFlag = new Int32Array(new SharedArrayBuffer(4));
  readonly #stopping = new AbortController();
  #nextExpiryAt = 0;

  /** Saves the options to the state folder only after they pass validation. */
  static async start(
    job: Job,
    pipeline: PipelineDefinition,
    stateFolder: string,
    options: RunOptions,
  ): Promise<LocalRun> {
    const earlier = lastRunIfIntact(stateFolder);
    prepareStateFolder(stateFolder);
    const reports: Report[] = [];
    using stores = openStores(stateFolder, { sinks: [] });
    const destinations = await resolveDestinations(
      stores.ledger,
      pipeline,
      earlier,
      (report) => reports.push(report),
      options.watch,
    );
    writeLastRun(stateFolder, job, destinations, job.paths ?? localPathsOf(pipeline.source));
    const run = new LocalRun({ job, stateFolder, destinations }, pipeline, options);
    for (const report of reports) run.context.report(report);
    return run;
  }

  private constructor(
    { job, stateFolder, destinations }: Omit<WorkerSetup, 'stopFlag'>,
    pipeline: PipelineDefinition,
    { workers = Math.min(availableParallelism(), MAX_DEFAULT_WORKERS), only, signal, onProgress }: RunOptions,
  ) {
    const needsUrl = job.to !== undefined && Boolean(schemeOf(job.to)) && maskCredentials(job.to) !== job.to;
    this.repairTarget = { definedBy: job.pipeline === undefined ? 'flags' : 'file', needsUrl };
    this.progress = new Progress(this.log, onProgress);
    const stopFlag = this.#stopFlag;
    const report = (event: Report): void => {
      this.log.add(event);
      this.progress.add(event, pipeline.options.tables?.[event.table ?? '']?.onOverwrite ?? pipeline.onOverwrite);
    };
    this.#stores = openStores(stateFolder, destinations, {
      eventFile: job.events,
      only,
      rejectRetention: job.rejectRetention,
    });
    this.#stateFolder = stateFolder;
    this.#pool = new Pool({ job, stateFolder, destinations, stopFlag, workers, report });
    this.context = localContext(this.#stores, { stopFlag, report, send: (work) => this.#pool.send(work) });
    for (const name of SIGNALS) process.on(name, this.#interrupt);
    if (signal) addAbortListener(signal, this.#stop);
  }

  get isStopping(): boolean {
    return this.#stopping.signal.aborted;
  }

  /** Drains the queues, then resumes any open partition: one that a crash left, or that another run is working on. */
  async settle({ keepsDelays = false } = {}): Promise<TableError[]> {
    const { failedTables } = this.#pool;
    const errors = await this.#pool.drain({ keepsDelays });
    for (const { table } of errors) failedTables.add(table);
    if (!failedTables.has(undefined) && !this.isStopping) {
      // Any time above 0 leaves alone the commits that are not yet due for publishing.
      await sweep(this.context, { idleMs: this.#pool.hasDelayedWork ? 1 : 0 });
      errors.push(...(await this.#pool.drain({ keepsDelays })));
    }
    failedTables.clear();
    await this.#expireRejects();
    return errors;
  }

  /** Drops these tables' work until the next `settle` has ended. A later one resumes it. */
  skipTables(tables: Iterable<string>): void {
    for (const table of tables) this.#pool.failedTables.add(table);
  }

  /** Ends early when the run is stopped. */
  async pause(ms: number): Promise<void> {
    await this.#expireRejects();
    await setTimeout(ms, undefined, { signal: this.#stopping.signal }).catch(() => {});
  }

  async #expireRejects(): Promise<void> {
    const now = this.context.clock.now();
    if (now < this.#nextExpiryAt) return;
    this.#nextExpiryAt = now + EXPIRY_INTERVAL_MS;
    await deleteExpiredRejects(this.context, this.#stateFolder);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    Atomics.store(this.#stopFlag, 0, 1);
    await this.#pool[Symbol.asyncDispose]();
    this.progress.clear();
    this.#stores[Symbol.dispose]();
    for (const name of SIGNALS) process.off(name, this.#interrupt);
  }

  readonly #interrupt = (): void => {
    if (this.isStopping) process.exit(EXIT.failed);
    this.progress.say('Stopping at the next commit. Press Ctrl-C again to stop at once; that loses nothing either.');
    this.#stop();
  };

  readonly #stop = (): void => {
    Atomics.store(this.#stopFlag, 0, 1);
    this.#stopping.abort();
  };
}
