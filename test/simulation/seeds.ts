import { simulateCorrections } from './corrections/simulate.ts';
import { simulatePublishing } from './publishing/simulate.ts';
import { addCounts, simulate } from './simulate.ts';

/** Every fourth seed publishes to a table. Of the rest, every third corrects a few files, and the others load many. */
export function simulationOf(seed: number) {
  if (seed % 4 === 0) return simulatePublishing;
  return seed % 3 === 0 ? simulateCorrections : simulate;
}

/** Runs `count` of one simulation's seeds, and says how often they hit each fault and path. */
export async function runSeeds(simulation: ReturnType<typeof simulationOf>, count: number, first = 1) {
  const total: Record<string, number> = {};
  for (let seed = first, done = 0; done < count; seed++) {
    if (simulationOf(seed) !== simulation) continue;
    const { counts } = await simulation(seed).catch((cause) => {
      throw new Error(`${cause.message}. See: npm run simulate -- 1 ${seed}`, { cause });
    });
    addCounts(total, counts);
    done++;
  }
  return total;
}
