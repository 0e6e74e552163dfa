import { equal } from 'node:assert/strict';
import { join } from 'node:path';
import { isInstalled, SAMPLES, type Sample } from '../format-samples.ts';
import { askDuckDb, judge, measurePenstock, printTable, rounded, SCALE, scratchFolder } from '../measure.ts';

type Load = Record<'megabytes' | 'speed' | 'peak', number>;

/** Small enough that the smaller size, too, fills many batches, by when the heap and the compiler have settled. */
const BATCH_FLAGS = ['--batch-bytes', '2MiB'];

/** The whole local pipeline into Parquet, with the schema inferred, at one size and at ten times it. */
export async function run(): Promise<void> {
  const results = [];
  for (const sample of SAMPLES) {
    const { name, program, megabytes } = sample;
    if (program && !isInstalled(program)) console.log(`skipped ${name}: the program ${program} is not installed`);
    else results.push({ name, small: await load(sample, megabytes), large: await load(sample, 10 * megabytes) });
  }
  const cellsOf = ({ megabytes, speed, peak }: Load): number[] => [
    rounded(megabytes, 1),
    rounded(speed, 1),
    rounded(peak, 0),
  ];
  printTable(
    ['input', 'MB', 'MB per CPU-second', 'peak MB', 'MB, ten times', 'MB per CPU-second', 'peak MB'],
    results.map(({ name, small, large }) => [name, ...cellsOf(small), ...cellsOf(large)]),
  );
  for (const { name, small, large } of results) {
    judge(`${name}, CPU time per MB at ten times the size, to that at one`, small.speed / large.speed, 'at most', 1);
    judge(`${name}, peak at ten times the size, to that at one`, large.peak / small.peak, 'at most', 1.15);
  }
}

async function load({ file, flags = [], write }: Sample, wanted: number): Promise<Load> {
  using scratch = scratchFolder();
  const input = join(scratch.path, file);
  const { rows, megabytes } = await write(input, wanted * SCALE);
  const { cpuSeconds, peakMegabytes, stdout } = await measurePenstock(input, scratch.path, [...flags, ...BATCH_FLAGS]);
  const counts = 'count(*)::INTEGER, count(DISTINCT (_source, _offset))::INTEGER';
  for (const count of await askDuckDb(`SELECT ${counts} FROM '${scratch.path}/out/*.parquet'`)) equal(count, rows);
  equal(JSON.parse(stdout).valuesRescued, 0);
  return { megabytes, speed: megabytes / cpuSeconds, peak: peakMegabytes };
}
