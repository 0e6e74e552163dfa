import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { isConnectionError, isUsageError } from '../../shared/base/errors.ts';
import type { InTable } from '../../shared/stages/messages.ts';
import type { Report } from '../../shared/stages/reports.ts';
import { isDiskFull } from '../output/errors.ts';
import { DelayedWork } from './delayed-work.ts';
import type { Work } from './local-context.ts';
import type { FromWorker, Slot, ToWorker, WorkerSetup } from './protocol.ts';

const MAX_ATTEMPTS = 3;
const RETRY_DELAY_MS = 250;
/** A thread takes longer to start than a small file does to load, so work first waits this long for a busy one. */
const SPAWN_DELAY_MS = 50;
/** Left alone, the young generation grows with the length of a run, though nothing in it lives long. */
const RESOURCE_LIMITS = { maxYoungGenerationSizeMb: 6 };

interface Attempt {
  readonly work: Work;
  readonly number: number;
  isOverdue?: boolean;
}

interface Thread extends Partial<Record<Slot, Attempt>> {
  readonly worker: Worker;
  isPaused?: boolean;
}

/** With the table whose work it stopped, if there are several. */
export type TableError = Error & InTable;

export interface PoolOptions extends WorkerSetup {
  readonly workers: number;
  report(report: Report): void;
}

/** The local equivalent of SQS and Lambda: queues messages and hands them to worker threads, later stages first. */
export class Pool implements AsyncDisposable {
  readonly #options: PoolOptions;
  readonly #queues: Record<Work['stage'], Attempt[]> = { discover: [], fetch: [], deserialize: [], sink: [] };
  readonly #delayed = new DelayedWork((work) => this.send(work));
  #threads: Thread[] = [];
  #errors: TableError[] = [];
  #waitingRetries = 0;
  /** Set after an error that every other message would hit too, so that no more work starts. */
  #hasGivenUp = false;
  /** The same for single tables, whose work is dropped while the others go on. */
  readonly failedTables = new Set<string | undefined>();
  #onIdle = (): void => {};

  constructor(options: PoolOptions) {
    this.#options = options;
  }

  get hasDelayedWork(): boolean {
    return this.#delayed.size > 0;
  }

  send(work: Work): void {
    this.#enqueue({ work, number: 1 });
    this.#dispatch();
  }

  /**
   * Waits until idle, and returns the errors that retries did not fix. Drops queued work, which the ledger can resume.
   * Delayed work is done as soon as there is no other, unless it is to keep its time.
   */
  async drain({ keepsDelays = false } = {}): Promise<TableError[]> {
    do {
      await new Promise<void>((resolve) => {
        this.#onIdle = resolve;
        this.#dispatch();
      });
    } while (!keepsDelays && this.#delayed.release());
    for (const queue of Object.values(this.#queues)) queue.length = 0;
    this.#hasGivenUp = false;
    return this.#errors.splice(0);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#hasGivenUp = true;
    await this.drain();
    for (const { worker } of this.#threads) post(worker, { kind: 'close' });
    await Promise.allSettled(this.#threads.map(({ worker }) => once(worker, 'exit')));
  }

  get #mayGrow(): boolean {
    return this.#threads.length < this.#options.workers;
  }

  #enqueue(attempt: Attempt): void {
    if (this.failedTables.has(tableOf(attempt)) || this.#delayed.hold(attempt.work)) return;
    this.#queues[attempt.work.stage].push(attempt);
    if (!this.#mayGrow) return;
    setTimeout(() => {
      attempt.isOverdue = true;
      this.#dispatch();
    }, SPAWN_DELAY_MS).unref();
  }

  #dispatch(): void {
    const { sink, deserialize, fetch } = this.#queues;
    const isStopping = Atomics.load(this.#options.stopFlag, 0) !== 0;
    const loading = sink.length + deserialize.length + this.#threads.filter((thread) => thread.loading).length;
    // Fetching goes on first while there is room, so that no thread waits for a batch.
    const hasRoom = loading < 2 * this.#options.workers - 1;
    for (const thread of this.#threads.filter(
      ({ isPaused }) => isPaused && (hasRoom || isStopping || this.#hasGivenUp),
    )) {
      thread.isPaused = false;
      post(thread.worker, { kind: 'resume' });
    }
    // A run that is stopping still delivers what it has committed.
    for (const queue of this.#hasGivenUp ? [] : isStopping ? [sink] : [sink, deserialize]) {
      while (queue.length > 0 && this.#start(queue, 'loading'));
    }
    while (hasRoom && !isStopping && !this.#hasGivenUp && fetch.length > 0 && this.#start(fetch, 'fetching'));
    if (this.#waitingRetries === 0 && !this.#threads.some((thread) => thread.fetching || thread.loading))
      this.#onIdle();
  }

  /** Prefers a thread that is doing nothing, then a new one, then, if work piles up, one whose other slot is busy. */
  #start(queue: Attempt[], slot: Slot): boolean {
    const free = this.#threads.filter((thread) => !thread[slot]);
    const idle = free.find(({ loading, fetching, isPaused }) => !loading && (!fetching || isPaused));
    const mayShare = slot === 'fetching' || queue.length >= this.#options.workers;
    const needsThread = this.#threads.length === 0 || queue[0].isOverdue;
    const thread = idle ?? (this.#mayGrow ? needsThread && this.#spawn() : mayShare && free[0]);
    if (!thread) return false;
    const attempt = queue.shift() as Attempt;
    thread[slot] = attempt;
    post(thread.worker, { kind: 'work', work: attempt.work });
    return true;
  }

  #spawn(): Thread {
    const { job, stateFolder, destinations, stopFlag } = this.#options;
    const workerData: WorkerSetup = { job, stateFolder, destinations, stopFlag };
    // Standard output is for the summary alone, whatever `process` prints.
    const thread: Thread = {
      worker: new Worker(new URL('./worker.js', import.meta.url), {
        workerData,
        stdout: true,
        resourceLimits: RESOURCE_LIMITS,
      }),
    };
    thread.worker.stdout.on('data', (text) => process.stderr.write(text));
    thread.worker.on('message', (message: FromWorker) => this.#onMessage(thread, message));
    thread.worker.on('error', (error: Error) => this.#errors.push(error));
    thread.worker.on('exit', () => this.#onExit(thread));
    this.#threads.push(thread);
    return thread;
  }

  #onMessage(thread: Thread, message: FromWorker): void {
    if (message.kind === 'report') this.#options.report(message.report);
    if (message.kind === 'send') this.#enqueue({ work: message.work, number: 1 });
    if (message.kind === 'paused') thread.isPaused = true;
    if (message.kind === 'finished') {
      if (message.error) this.#retry(thread[message.slot] as Attempt, Object.assign(new Error(), message.error));
      thread[message.slot] = undefined;
    }
    this.#dispatch();
  }

  #retry(attempt: Attempt, error: Error): void {
    const { work, number } = attempt;
    const table = tableOf(attempt);
    const isPermanent = isUsageError(error) || isDiskFull(error);
    if (isPermanent || number === MAX_ATTEMPTS) {
      this.#errors.push(Object.assign(error, { table }));
      if (table === undefined || isDiskFull(error)) this.#hasGivenUp ||= isPermanent || isConnectionError(error);
      else if (isPermanent || isConnectionError(error)) this.#giveUpOn(table);
      return;
    }
    this.#waitingRetries++;
    setTimeout(() => {
      this.#waitingRetries--;
      this.#enqueue({ work, number: number + 1 });
      this.#dispatch();
    }, RETRY_DELAY_MS * number);
  }

  #giveUpOn(table: string): void {
    this.failedTables.add(table);
    for (const queue of Object.values(this.#queues)) for (const attempt of queue.splice(0)) this.#enqueue(attempt);
  }

  #onExit(thread: Thread): void {
    this.#threads = this.#threads.filter((other) => other !== thread);
    if (!thread.fetching && !thread.loading) return;
    if (this.#errors.length === 0) this.#errors.push(new Error('a worker thread ended in the middle of its work'));
    this.#hasGivenUp = true;
    this.#dispatch();
  }
}

const tableOf = ({ work }: Attempt): string | undefined => (work.message as InTable).table;

const post = (worker: Worker, message: ToWorker): void => worker.postMessage(message);
