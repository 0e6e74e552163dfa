// node test/simulation/run.ts [count] [first seed] [step]. A count of 1 prints each step of that seed.
import { Violation } from './scheduler.ts';
import { simulationOf } from './seeds.ts';
import { addCounts } from './simulate.ts';

const [count = 1000, first = 1, step = 1] = process.argv.slice(2).map(Number);
if (![count, first, step].every(Number.isInteger) || count < 1) {
  console.error('Usage: npm run simulate -- [count] [first seed] [step]');
  process.exit(2);
}

const total: Record<string, number> = {};
const startedAt = performance.now();
let failures = 0;
for (let done = 1, seed = first; done <= count; done++, seed += step) {
  try {
    addCounts(total, (await simulationOf(seed)(seed, {}, count === 1 ? console.log : undefined)).counts);
  } catch (error) {
    failures++;
    console.error(`seed ${seed}:`, error instanceof Violation ? error.message : error);
  }
  if (done % 1000 === 0) console.error(`${done} seeds, ${failures} failed`);
}

for (const name of Object.keys(total).sort()) console.log(String(total[name]).padStart(9), name);
const seconds = ((performance.now() - startedAt) / 1000).toFixed(0);
const { user, system } = process.cpuUsage();
console.log(
  `${count - failures} of ${count} seeds passed in ${seconds} s (${((user + system) / 1e6).toFixed(0)} s of CPU)`,
);
if (failures > 0) console.log('To see the steps of one: npm run simulate -- 1 <seed>');
process.exitCode = failures > 0 ? 1 : 0;
