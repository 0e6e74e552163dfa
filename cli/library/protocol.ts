import type { RunProgress, RunSummary } from '../runner/counts.ts';

// The messages between `runPipeline` and its thread. Any message to the thread stops the run.

/** Each has the meaning of the flag of `penstock run`. */
export interface RunSettings {
  /**
   * Files, folders or URLs to read in place of the pipeline's source.
   * @default its source
   */
  readonly paths?: readonly string[];
  /**
   * A folder or URL to write to in place of the pipeline's sinks.
   * @default its sinks
   */
  readonly to?: string;
  /**
   * The format at `to`, if that is a folder.
   * @default 'parquet'
   */
  readonly toFormat?: 'parquet' | 'jsonl' | 'iceberg';
  /**
   * The state folder.
   * @default one under `.penstock/`
   */
  readonly state?: string;
  /**
   * The one table to load.
   * @default every table
   */
  readonly only?: string;
  /**
   * A file to append events to.
   * @default none
   */
  readonly events?: string;
  /**
   * Keeps loading new files until `signal` aborts.
   * @default false
   */
  readonly watch?: boolean;
  /**
   * Worker threads.
   * @default one for each core, up to 8
   */
  readonly workers?: number;
}

export interface ThreadSetup extends RunSettings {
  readonly pipeline: string;
}

export interface Outcome {
  /** Absent if the run could not start or finish. */
  readonly summary?: RunSummary;
  readonly failure?: { readonly message: string; readonly isBadUsage: boolean };
}

export type FromThread = { readonly progress: RunProgress } | { readonly outcome: Outcome };
