import { isUsageError, UsageError } from '../../base/errors.ts';
import type { Column } from '../../columns/schema.ts';
import type { Destination } from '../../ledger/destinations.ts';
import type { SinkRef } from '../../ledger/records.ts';
import type { Context } from '../context.ts';
import { surveyDestination } from './destination-survey.ts';
import type { SinkDriver } from './sink-driver.ts';

// A sink is idempotent only at one location with one layout: under another layout, a commit's files get other names.
// And readers of a folder of Parquet files take a column's type from one file, and misread the rest.

type DestinationContext = Pick<Context, 'ledger' | 'clock' | 'report' | 'newId'>;
type Located = SinkRef & Required<Pick<SinkRef, 'location'>>;

const isLocated = (sink: SinkRef): sink is Located => sink.location !== undefined;

/** Before a transfer: stores the location's layout and types unless it has others, which are refused. */
export async function reserveDestination(
  context: DestinationContext,
  driver: SinkDriver,
  sink: SinkRef,
  columns: readonly Column[],
): Promise<void> {
  const destination = await checkDestination(context, driver, sink, columns);
  if (!destination) return;
  await destination.putLayoutIfAbsent({ id: sink.layout, description: driver.layout?.description });
  refuseOtherLayout(destination, sink);
  if (!sink.hasFixedTypes) return;
  await destination.putTypesIfAbsent(columns);
  refuseOtherTypes(destination, sink, columns);
}

/** Refuses a layout or a type that differs from the location's. It inspects the location for what the ledger lacks. */
export async function checkDestination(
  context: DestinationContext,
  driver: SinkDriver,
  sink: SinkRef,
  columns: readonly Column[],
): Promise<Destination | undefined> {
  if (!isLocated(sink)) return undefined;
  const fixed = sink.hasFixedTypes ? columns : [];
  const isKnown = (known: Destination): boolean =>
    known.layout !== undefined && known.layout.id === sink.layout && fixed.every((column) => known.has(column));
  const destination = await context.ledger.destinations.get(sink.location, isKnown);
  refuseOtherLayout(destination, sink);
  if (!isKnown(destination)) await learnFromLocation(context, driver, sink, destination, fixed);
  refuseOtherTypes(destination, sink, fixed);
  return destination;
}

/** Before a commit is stored, since its types can never change afterwards. */
export async function checkTypes({ ledger, sinks }: Context, columns: readonly Column[]): Promise<void> {
  for (const sink of sinks.filter(isLocated).filter(({ hasFixedTypes }) => hasFixedTypes)) {
    const hasAll = (known: Destination): boolean => columns.every((column) => known.has(column));
    refuseOtherTypes(await ledger.destinations.get(sink.location, hasAll), sink, columns);
  }
}

export async function checkLayout({ ledger }: Pick<Context, 'ledger'>, sink: SinkRef): Promise<void> {
  if (isLocated(sink)) refuseOtherLayout(await ledger.destinations.get(sink.location), sink);
}

/** The files may be older than the ledger's record of them, or another ledger's. */
async function learnFromLocation(
  context: DestinationContext,
  driver: SinkDriver,
  sink: Located,
  destination: Destination,
  columns: readonly Column[],
): Promise<void> {
  const warn = (message: string): void => context.report({ kind: 'warning', sink: sink.name, message });
  const isFirstVisit = destination.layout === undefined;
  // Write-only credentials must keep working.
  const unlessForbidden = (error: unknown): undefined => {
    if (!isUsageError(error)) throw error;
    if (isFirstVisit) warn(`sink ${sink.name} cannot check what its destination already holds: ${error.message}`);
  };
  const survey = await driver.inspect(context, (commits) =>
    surveyDestination(commits, destination, driver.layout, columns).catch(unlessForbidden),
  );
  if (!survey || survey.ledgerIds.size === 0) return;
  await destination.addTypes(survey.columns);
  if (!isFirstVisit) return;

  const { previousLayout } = destination;
  const isNotEmptied = previousLayout !== undefined && previousLayout.id !== sink.layout;
  // A faster worker's files are no sign that the location was not emptied.
  if (isNotEmptied && !(await context.ledger.destinations.get(sink.location)).layout)
    throw layoutChange(sink, previousLayout.description);
  if (survey.otherFolders) throw layoutChange(sink, describeFolders(survey.otherFolders));
  refuseOtherTypes(destination, sink, columns);
  await destination.putLayoutIfAbsent({ id: sink.layout, description: driver.layout?.description });
  refuseOtherLayout(destination, sink);
  survey.ledgerIds.delete(await context.ledger.id(context.newId));
  if (survey.ledgerIds.size > 0 && !(driver.isReplacing && sink.hasGenerations))
    warn(
      `the destination of sink ${sink.name} already holds rows from another ledger (another state folder or stack, or this one before --reset). Files that were loaded there are loaded again, so their rows may be there twice. If that is a mistake, go on with that state folder (--state) or stack; penstock audit --sinks counts the extra rows`,
    );
}

const describeFolders = (folders: readonly string[]): string =>
  folders.length === 0 ? 'not partitioned' : `partitioned as ${folders.map((name) => `${name}=…/`).join('')}`;

function refuseOtherLayout({ layout }: Destination, sink: SinkRef): void {
  if (layout && layout.id !== sink.layout) throw layoutChange(sink, layout.description);
}

const layoutChange = ({ name }: SinkRef, stored = 'laid out differently'): UsageError =>
  new UsageError(
    `the files at the destination of sink ${name} are ${stored}, and with another layout their rows would be written again. Undo the change, or write to a new location. Or delete the files, and with the new layout run: penstock replay --sink ${name} --emptied`,
  );

function refuseOtherTypes(destination: Destination, sink: SinkRef, columns: readonly Column[]): void {
  const changed = columns.find((column) => !destination.has(column) && destination.typesOf(column.name).length > 0);
  if (!changed) return;
  const { name, type } = changed;
  const stored = destination.typesOf(name).join(' and ');
  throw new UsageError(
    `column ${JSON.stringify(name)} is ${stored} at the destination of sink ${sink.name}, and readers would misread files that have it as ${type}. Declare it as ${stored}, or load into a new location with a new ledger: rows that were read before keep their types. If your readers merge types, set allowMixedTypes (--allow-mixed-types)`,
  );
}
