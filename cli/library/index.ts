// The API of `penstock/run`. It is apart from `penstock`, so that no function's bundle holds the local runner.

import { addAbortListener, once } from 'node:events';
import { createInterface } from 'node:readline';
import { Worker } from 'node:worker_threads';
import { UsageError } from '../../shared/base/errors.ts';
import { isTextList, ParameterValidator } from '../../shared/base/parameters.ts';
import { refuse } from '../../shared/pipeline/problems.ts';
import type { RunProgress, RunSummary } from '../runner/counts.ts';
import type { FromThread, Outcome, RunSettings, ThreadSetup } from './protocol.ts';

export type { RunCounts, RunProgress, RunSummary } from '../runner/counts.ts';

export interface RunOptions extends RunSettings {
  /**
   * Stops the run at its next commit. The call then rejects with the signal's reason.
   * @default none
   */
  readonly signal?: AbortSignal;
  /**
   * Gets this run's `bytesRead`, `bytesTotal`, `rowsRead`, `rowsDelivered` and `rowsRejected` so far. The total grows
   * as files are listed and decompressed.
   * @default none
   */
  readonly onProgress?: (progress: RunProgress) => void;
  /**
   * Takes each line that `penstock run` would write to standard error.
   * @default writes it there
   */
  readonly onMessage?: (line: string) => void;
}

/** A file failed, or work is unfinished. All else was loaded, and the next run resumes. */
export class RunError extends Error {
  override readonly name = 'RunError';
  readonly summary: RunSummary;

  constructor(message: string, summary: RunSummary) {
    super(message);
    this.summary = summary;
  }
}

/** Runs a pipeline file on this machine, as `penstock run --pipeline` does. */
export async function runPipeline(file: string | URL, options: RunOptions = {}): Promise<RunSummary> {
  refuse(problemsOf(file, options));
  const { signal, onProgress, onMessage = (line) => console.error(line), ...settings } = options;
  signal?.throwIfAborted();
  const callbackFailure = new AbortController();
  const stop = AbortSignal.any([callbackFailure.signal, ...(signal ? [signal] : [])]);
  const call = async <Value>(callback: ((value: Value) => void) | undefined, value: Value): Promise<void> => {
    try {
      await callback?.(value);
    } catch (error) {
      callbackFailure.abort(error);
    }
  };

  // In a thread of its own, a run loads the file afresh, as its workers do, and never blocks the caller's event loop.
  const thread = new Worker(new URL('../run-thread.js', import.meta.url), {
    workerData: { ...settings, pipeline: String(file) } satisfies ThreadSetup,
    // The caller's flags, such as --input-type, may be wrong for a thread.
    execArgv: [],
    stderr: true,
  });
  using _ = addAbortListener(stop, () => thread.postMessage('stop'));
  let outcome: Outcome = {};
  thread.on('message', (message: FromThread) => {
    if ('outcome' in message) outcome = message.outcome;
    else call(onProgress, message.progress);
  });
  const lines = createInterface(thread.stderr).on('line', (line) => call(onMessage, line));
  await Promise.all([once(thread, 'exit'), once(lines, 'close')]);
  stop.throwIfAborted();
  return summaryOf(outcome);
}

function summaryOf({ summary, failure }: Outcome): RunSummary {
  if (failure?.isBadUsage) throw new UsageError(failure.message);
  if (!summary) throw new Error(failure?.message ?? 'the run ended early; the pipeline file may call process.exit');
  if (failure) throw new RunError(failure.message, summary);
  return summary;
}

function problemsOf(file: unknown, options: RunOptions): string[] {
  const { paths, signal } = options;
  const types = {
    string: ['to', 'state', 'only', 'events'],
    boolean: ['watch'],
    function: ['onProgress', 'onMessage'],
  } as const;
  const validator = new ParameterValidator(options)
    .only('paths', 'toFormat', 'workers', 'signal', ...Object.values(types).flat())
    .check(
      typeof file === 'string' || file instanceof URL,
      "runPipeline takes the path of a pipeline file, such as 'orders.pipeline.ts', since each worker thread loads it",
    )
    .check(
      paths === undefined || (isTextList(paths) && paths.length > 0),
      "paths is not a list of paths or URLs; use one such as ['drop/']",
    )
    .check(signal === undefined || signal instanceof AbortSignal, 'signal is not an AbortSignal')
    .oneOf('toFormat', ['parquet', 'jsonl', 'iceberg'])
    .integer('workers', 1);
  for (const [type, keys] of Object.entries(types))
    for (const key of keys)
      validator.check([type, 'undefined'].includes(typeof options[key]), `${key} is not a ${type}`);
  return validator.problems;
}
