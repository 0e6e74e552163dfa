import { codeOf, isUsageError, messageOf } from '../../shared/base/errors.ts';

const CANNOT_WRITE = 'Make it writable, or use another folder';
const CHECK_PATH = 'Check the path';
const TOO_MANY_FILES = ['too many files are open', 'Raise the limit with ulimit -n, or lower --workers'] as const;
const DISK_FULL = 'the disk is full. Free some space and run this again: it resumes from the last commit';

/** By error code, what is wrong with a path and what to do. The user has to fix these, so they count as bad usage. */
const PATH_ERRORS: Record<string, readonly [string, string]> = {
  EACCES: ['permission is denied', 'Change its permissions, or use another path'],
  EPERM: ['the system does not permit it', 'Change its owner or permissions, or use another path'],
  EROFS: ['the file system is read-only', CANNOT_WRITE],
  ENOTDIR: ['a part of that path is a file', 'Move that file, or use another path'],
  EEXIST: ['a file is in the way', 'Move that file, or use another path'],
  EISDIR: ['it is a folder, where a file is needed', CHECK_PATH],
  ELOOP: ['its symbolic links form a loop', CHECK_PATH],
  ENAMETOOLONG: ['the name is too long', 'Use a shorter one'],
};

const SYSTEM_ERRORS: typeof PATH_ERRORS = {
  ...PATH_ERRORS,
  ENOENT: ['it or its folder does not exist', CHECK_PATH],
  EMFILE: TOO_MANY_FILES,
  ENFILE: TOO_MANY_FILES,
  EFBIG: ['it is larger than the system allows', 'Raise the limit with ulimit -f, or lower --batch-bytes'],
  ENOSPC: ['the disk is full', 'Free some space'],
  EDQUOT: ['the disk quota is used up', 'Free some space'],
};

const VERBS: Record<string, string> = {
  mkdir: 'create the folder',
  mkdtemp: 'create the folder',
  scandir: 'list',
  opendir: 'list',
  unlink: 'delete',
  rmdir: 'delete',
  rm: 'delete',
  open: 'open',
  rename: 'write',
  write: 'write',
  fsync: 'write',
};

/** As Node words it: the code, a description, the call, and up to two paths. */
const SYSTEM_ERROR = /\b(E[A-Z]+): ([a-z][a-z /-]*), ([a-z]+)(?: '(?:.*' -> ')?(.*)')?/g;

const NETWORK_ERRORS: Record<string, (address: string) => string> = {
  ECONNREFUSED: (address) => `${address} refused the connection; check the address, and that the server is running`,
  ETIMEDOUT: (address) => `${address} did not answer; check the address and the firewall`,
  EHOSTUNREACH: (address) => `there is no route to ${address}; check the address and the network`,
  ENETUNREACH: (address) => `there is no route to ${address}; check the address and the network`,
  ENOTFOUND: (host) => `the host ${host} is unknown; check its name`,
  EAI_AGAIN: (host) => `the host ${host} could not be looked up; check its name and the network`,
};

const NETWORK_ERROR = /\b(?:connect|getaddrinfo) (E[A-Z_]+) ([\w.:-]*\w)/g;

/** Rewords the system errors within a message. It works on text, since that is all that the ledger keeps of an error. */
export function rewordSystemErrors(message: string): string {
  return message
    .replace(SYSTEM_ERROR, (_, code: string, description: string, call: string, path = 'a file') => {
      const [what, fix] = SYSTEM_ERRORS[code] ?? [description, 'Check the disk, and run this again'];
      return `cannot ${VERBS[call] ?? 'read'} ${path}: ${what}. ${fix}`;
    })
    .replace(NETWORK_ERROR, (raw, code: string, address: string) => NETWORK_ERRORS[code]?.(address) ?? raw);
}

export const isDiskFull = (error: unknown): boolean =>
  ['ENOSPC', 'EDQUOT'].includes(codeOf(error) as string) || messageOf(error).includes('database or disk is full');

/** Whether it calls for the exit status of bad usage. */
export function isBadUsage(error: unknown): boolean {
  if (error instanceof SuppressedError) return isBadUsage(error.suppressed);
  return isUsageError(error) || Object.hasOwn(PATH_ERRORS, String(codeOf(error)));
}

/** JavaScript's own errors, whose messages do not say where they arose. */
export const isBug = ({ name, message }: Error): boolean =>
  ['TypeError', 'ReferenceError'].includes(name) && message !== 'fetch failed';

export function explain(error: unknown): string {
  if (error instanceof SuppressedError) return explain(error.suppressed);
  // A connection to a host with several addresses fails with one of these, which has no message.
  if (error instanceof AggregateError && !error.message) return explain(error.errors[0]);
  return isDiskFull(error) ? DISK_FULL : rewordSystemErrors(messageOf(error));
}
