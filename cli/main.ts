import { createRequire } from 'node:module';
import { inspect } from 'node:util';
import { Command, CommanderError, Option } from 'commander';
import { codeOf } from '../shared/base/errors.ts';
import { EXIT, type ExitStatus } from './arguments/exit.ts';
import {
  ONLY_HELP,
  parseCount,
  parseTime,
  STACK_HELP,
  TABLE_FROM_HELP,
  typeChangeOption,
  withCorrectionFlags,
  withDeliveryFlags,
  withFieldFlags,
  withGlobFlags,
  withReadingFlags,
  withTargetFlags,
} from './arguments/flags.ts';
import { explain, isBadUsage, rewordSystemErrors } from './output/errors.ts';
import { say } from './output/text.ts';

/** Loads a command only when it is the one that runs. */
function action<Arguments extends unknown[]>(
  load: () => Promise<(...args: Arguments) => Promise<ExitStatus>>,
): (...args: Arguments) => Promise<void> {
  return async (...args) => {
    process.exitCode = await (await load())(...args);
  };
}

const program = new Command('penstock')
  .description('Loads files into a lake or a database, each row exactly once.')
  .version(createRequire(import.meta.url)('penstock/package.json').version, '--version', 'print the version')
  .configureOutput({ outputError: (message) => say(`penstock: ${message.replace(/^error: /, '').trimEnd()}`) })
  .exitOverride();

withDeliveryFlags(withReadingFlags(withGlobFlags(program.command('run'))))
  .summary('load files')
  .description('Loads files and folders or URLs. What was loaded before is skipped, and an interrupted load resumes.')
  .argument('[path|url...]')
  .option('--state <folder>', 'where the ledger is kept (default: under .penstock/)')
  .option('--only <table>', ONLY_HELP)
  .option('--reset', 'forget what was loaded, and load everything again')
  .option('--watch', 'keep loading files as they arrive')
  .option('--workers <count>', 'worker threads (default: one for each core, up to 8)', parseCount)
  .option('--json', 'print the summary as JSON')
  .action(action(async () => (await import('./commands/run.ts')).run));

withReadingFlags(withGlobFlags(program.command('preview')))
  .description('show the format, the schema and the first rows of a file or of each table, and write nothing')
  .argument('[path|url]')
  .option('--table-from <regex>', TABLE_FROM_HELP)
  .option('--only <table>', ONLY_HELP)
  .option('--rows <count>', 'how many rows to show', parseCount, 10)
  .option('--json', 'print as JSON')
  .action(action(async () => (await import('./commands/preview.ts')).preview));

withTargetFlags(program.command('status'))
  .description('show what was loaded, or the status of one file')
  .argument('[path|url]')
  .action(action(async () => (await import('./commands/status.ts')).status));

withTargetFlags(program.command('rejects'))
  .description('list the rejected records, each with its reason')
  .action(action(async () => (await import('./commands/rejects.ts')).rejects));

withGlobFlags(withTargetFlags(program.command('audit')))
  .description("compare the source's listing with the ledger, and exit with 1 on any gap")
  .argument('[path|url...]', 'what to list (default: what the last run read)')
  .option('--prefix <path|url>', 'only objects that start with this')
  .option('--pipeline <file>', "list this pipeline file's source, and with --sinks reach its sinks")
  .option('--since <time>', 'only objects written from this ISO 8601 time on', parseTime)
  .option('--until <time>', 'only objects written before this ISO 8601 time', parseTime)
  .option('--min-files <count>', 'fail unless at least this many files are loaded', parseCount)
  .option('--strict', 'also fail on rejects, refused rows, rescued values and files with no table')
  .option('--sinks', "also count each file's rows in the sinks, and compare them with the ledger")
  .option('--to <url>', "with --sinks: the sink's URL again, if it has a password")
  .option('--abandon <path|url>', 'accept the loss of the failed versions of this file or folder that left the source')
  .action(action(async () => (await import('./commands/audit.ts')).audit));

withDeliveryFlags(withReadingFlags(withGlobFlags(withTargetFlags(program.command('replay')))))
  .summary('retry failures, reread rejects, or deliver to a new or restored sink')
  .description('Retries whatever failed or is unfinished. Options given here override those of the last run.')
  .argument('[path|url...]', 'where to read (default: what the last run read)')
  .option('--sink <name>', 'deliver past commits to this sink, which is new or was restored')
  .option('--emptied', 'with --sink: its files were deleted, so it may get another layout')
  .option('--rejects', 'reread rejected records, and resend rows that a sink refused')
  .option('--prefix <path|url>', 'only objects that start with this')
  .option('--since <time>', 'only what was loaded since this ISO 8601 time', parseTime)
  .option('--dry-run', 'show what would be done, and change nothing')
  .option('--workers <count>', 'worker threads', parseCount)
  .action(action(async () => (await import('./commands/replay.ts')).replay));

withCorrectionFlags(withReadingFlags(program.command('reload')))
  .summary('read files again, and replace their rows')
  .description(
    'Reads files again, and replaces their rows and rejects. Options given here override those of the last run.',
  )
  .addOption(typeChangeOption())
  .option('--rescued', 'the files that have values in _rescued')
  .option('--all', 'every file that was not removed')
  .action(action(async () => (await import('./commands/correct.ts')).reload));

withCorrectionFlags(program.command('remove'))
  .summary("delete files' rows and rejects")
  .description("Deletes files' rows and rejects. They are not loaded again until they change or are reloaded.")
  .action(action(async () => (await import('./commands/correct.ts')).remove));

withTargetFlags(program.command('compact'))
  .summary("join an Iceberg table's small files now")
  .description(
    "Joins an Iceberg table's small files, and expires Penstock's old snapshots. Loading may go on meanwhile.",
  )
  .option('--sink <name>', 'only this sink')
  .option('--pipeline <file>', "reach this pipeline file's sinks")
  .action(action(async () => (await import('./commands/compact.ts')).compact));

program
  .command('backfill')
  .description('make a deployed pipeline list its source now, and load any new files')
  .requiredOption('--stack <name>', STACK_HELP)
  .option('--only <table>', ONLY_HELP)
  .option('--prefix <key|url>', 'only objects that start with this')
  .option('--since <time>', 'only objects written from this ISO 8601 time on', parseTime)
  .option('--until <time>', 'only objects written before this time', parseTime)
  .option('--dry-run', 'count what would be loaded')
  .option('--pipeline <file>', 'with --dry-run, for a source other than S3')
  .option('--json', 'print as JSON')
  .action(action(async () => (await import('./commands/backfill.ts')).backfill));

withFieldFlags(program.command('init'))
  .description('write a pipeline file and a CDK app from a sample file or folder')
  .argument('<path|url>')
  .option('--name <name>', "name of the pipeline and its stack (default: from the sample's name)")
  .option('--encoding <name>', 'text encoding of the files, such as windows-1252')
  .addOption(
    new Option('--to-format <format>', 'iceberg makes the lake a table in Glue, for Athena').choices([
      'parquet',
      'iceberg',
    ]),
  )
  .option('--database <name>', 'with iceberg: a Glue database that exists (default: the app makes one)')
  .option('--alarm-email <address>', 'where the alarms go')
  .action(action(async () => (await import('./commands/init.ts')).init));

// A reader such as `head` may leave before the output ends.
process.stdout.on('error', (error) => {
  if (codeOf(error) === 'EPIPE') process.exit();
  say(`penstock: the output is incomplete: ${rewordSystemErrors(error.message)}`);
  process.exit(EXIT.failed);
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  } else {
    say(`penstock: ${explain(error)}`);
    if (process.env.PENSTOCK_DEBUG) say(inspect(error));
    process.exitCode = isBadUsage(error) ? EXIT.usage : EXIT.failed;
  }
}
