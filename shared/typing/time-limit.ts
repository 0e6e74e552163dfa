import { type Context, createContext, Script } from 'node:vm';
import { InputError, isInputError } from '../base/errors.ts';
import { MAX_USER_CODE_MS } from '../base/limits.ts';
import type { EventDeserializer, MarkStore } from '../contracts/deserializer.ts';
import type { Position } from '../contracts/positions.ts';
import type { RowWriter } from '../contracts/rows.ts';

/** How long new records are started under one timer. Starting a timer costs a thread, so there is none for each record. */
const SLICE_MS = 100;

let caller: { script: Script; context: Context } | undefined;
const RUNNING = Symbol.for('penstock.running');
/**
 * An interruption skips `finally`, so this still names the code that was running. It is global, since a plugin's
 * package may bring a second copy of this module.
 */
const running = globalThis as { [RUNNING]?: string };

/** Runs user code under a name, so that a timeout is blamed on it. Interrupting it corrupts no state of ours. */
export function asUserCode<Result>(name: string, run: () => Result): Result {
  running[RUNNING] = name;
  try {
    return run();
  } finally {
    running[RUNNING] = undefined;
  }
}

/** Interrupts synchronous user code that overruns, and throws an `InputError` that starts with `where`. */
export function withTimeLimit<Result>(run: () => Result, where: () => string): Result {
  caller ??= { script: new Script('run()'), context: createContext() };
  const { script, context } = caller;
  context.run = run;
  try {
    return script.runInContext(context, { timeout: MAX_USER_CODE_MS + SLICE_MS, displayErrors: false });
  } catch (error) {
    const culprit = running[RUNNING];
    running[RUNNING] = undefined;
    // No user code was running, so the whole worker stalled and the step is retried.
    if (culprit === undefined) throw error;
    const fix = 'look for an endless loop, or nested repeats such as (a+)+';
    throw new InputError(`${where()}: ${culprit} did not finish within ${MAX_USER_CODE_MS / 1000} seconds; ${fix}`);
  } finally {
    context.run = undefined;
  }
}

/**
 * Reads up to `count` records from the mark, at least one if there is any, and says how many.
 * When one overruns the time limit, it is left half written, and the mark is moved to it.
 */
function readWithTimeLimit(records: EventDeserializer, marks: MarkStore, count: number, rows: RowWriter): number {
  const sliceEnd = performance.now() + SLICE_MS;
  let [ended, isLate] = [0, false];
  const counting: RowWriter = {
    get isFull() {
      return isLate || rows.isFull;
    },
    field: (name, hint) => rows.field(name, hint),
    fail: (reason) => rows.fail(reason),
    dropRecord: () => rows.dropRecord(),
    endRecord(offset, line, bytes, start, end) {
      rows.endRecord(offset, line, bytes, start, end);
      ended++;
      isLate = performance.now() > sliceEnd;
    },
  };
  const markSlowRecord = (): string => {
    records.reset();
    records.readEvents(ended);
    records.mark();
    return describePosition(marks.mark);
  };
  return withTimeLimit(() => records.readEvents(count, counting).length, markSlowRecord);
}

export type RecordReader = typeof readWithTimeLimit;

export const readerFor = (runsUserCode: boolean | undefined): RecordReader =>
  runsUserCode ? readWithTimeLimit : (records, _marks, count, rows) => records.readEvents(count, rows).length;

/** Reads from the mark to the piece's end, or to a record that overruns the time limit, and goes back. */
export function readAhead(read: RecordReader, records: EventDeserializer, marks: MarkStore, rows: RowWriter): void {
  const start = marks.mark;
  try {
    while (read(records, marks, Number.POSITIVE_INFINITY, rows) > 0) records.mark();
  } catch (error) {
    if (!isInputError(error)) throw error;
  }
  marks.mark = start;
  records.reset();
}

export const describePosition = ({ line, offset }: Position): string =>
  line > 0 ? `line ${line}` : `record ${offset}`;
