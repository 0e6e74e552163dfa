import { hash } from 'node:crypto';
import { InputError } from '../../shared/base/errors.ts';
import { rowsOf } from '../../shared/columns/row.ts';
import { Ledger } from '../../shared/ledger/ledger.ts';
import { allHistories } from '../../shared/ledger/status/histories.ts';
import { audit } from '../../shared/operations/audit.ts';
import { listRejects } from '../../shared/operations/rejects.ts';
import { planReplay } from '../../shared/operations/replay/plan.ts';
import { definePipeline } from '../../shared/pipeline/index.ts';
import { sinkRefOf } from '../../shared/pipeline/references.ts';
import { BaseSink } from '../../shared/sinks/base.ts';
import { fileSource } from '../../shared/sources/files/index.ts';
import { deserialize } from '../../shared/stages/deserialize/deserialize.ts';
import { discover, list } from '../../shared/stages/discover/discover.ts';
import { fetch } from '../../shared/stages/fetch/fetch.ts';
import { sink } from '../../shared/stages/sink/sink.ts';
import { SinkDriver } from '../../shared/stages/sink/sink-driver.ts';
import { MemoryBlobs, MemoryItems } from '../support/memory-ports.ts';

export const runtime = { reveal: async (value) => value, temporaryDirectory: '/nonexistent', count() {} };
const NO_PREFETCH = { maxCacheCapacityBytes: 0, maxFetchCapacityBytes: 0 };

/** Files in memory, as a source. */
export class Folder {
  files = new Map();
  pageSize = 1000;
  chunkBytes = 65_536;
  opened = [];
  source = fileSource({ kind: 'memory', location: 'mem://', prefetch: NO_PREFETCH, open: async () => this });
  #time = 0;

  put(name, content, time = ++this.#time) {
    const bytes = Buffer.from(content);
    const object = { uri: `mem://${name}`, version: hash('md5', bytes), size: bytes.length, time };
    this.files.set(object.uri, { object, bytes });
    return object;
  }

  delete(name) {
    this.files.delete(`mem://${name}`);
  }

  async initObjects({ cursor = '0' }) {
    const end = Number(cursor) + this.pageSize;
    const objects = [...this.files.values()].slice(Number(cursor), end).map(({ object }) => object);
    return { objects, cursor: end < this.files.size ? String(end) : undefined };
  }

  async openObjectStream({ uri, version }, { start, end }) {
    const file = this.files.get(uri);
    if (file?.object.version !== version) throw new InputError('it is gone');
    this.opened.push(uri);
    const [bytes, step] = [file.bytes.subarray(start, end), this.chunkBytes];
    return (async function* () {
      for (let at = 0; at < bytes.length; at += step) yield bytes.subarray(at, at + step);
    })();
  }
}

/** A sink plugin that remembers commit ids, and what it refused of each. */
export function memorySink(target = 'memory') {
  const plugin = {
    kind: 'memory',
    target,
    parameters: {},
    commits: new Map(),
    refuses: (_row) => false,
    rows: () =>
      [...plugin.commits.values()].flatMap(({ rows, refused }) => rows.filter((_, i) => !refused.includes(i))),
    validate() {},
    create: () => new MemorySink(),
  };
  class MemorySink extends BaseSink {
    async transferFile(file) {
      const rows = (await Array.fromAsync(file.tablets(), rowsOf)).flat();
      const refused = [...rows.keys()].filter((i) => plugin.refuses(rows[i]));
      if (!plugin.commits.has(file.commit.id)) plugin.commits.set(file.commit.id, { rows, refused });
      for (const row of plugin.commits.get(file.commit.id).refused) file.refuse(row, 'not allowed');
    }
  }
  return plugin;
}

/** The stages in one thread, over memory, with no faults but those that a test makes. */
export class Rig {
  folder = new Folder();
  items = new MemoryItems();
  staging = new MemoryBlobs();
  lake = memorySink();
  /** Sent and not yet handled, as `{ queue, message }`. */
  messages = [];
  reports = [];
  requests = 0;
  rejectRetentionDays;
  stageAll;
  time = 1_000_000;
  deadline = { isNear: () => false, isHard: true };
  #options = {};
  #ids = 0;

  constructor(options = {}) {
    this.deploy(options);
  }

  deploy(options) {
    this.#options = {
      name: 'test',
      source: this.folder.source,
      sinks: { lake: this.lake },
      ...this.#options,
      ...options,
    };
    this.pipeline = definePipeline(this.#options);
  }

  /** That of a new worker. */
  get context() {
    const clock = { now: () => this.time, sleep: async () => {} };
    const to = (queue) => ({
      send: async (messages) => {
        for (const message of messages) this.messages.push({ queue, message: JSON.parse(JSON.stringify(message)) });
      },
    });
    const items = new Proxy(this.items, {
      get: (target, name) => {
        this.requests++;
        return target[name].bind(target);
      },
    });
    return {
      ledger: new Ledger(items, clock),
      staging: this.staging,
      rejectRetentionDays: this.rejectRetentionDays,
      stageAll: this.stageAll,
      queues: {
        ...Object.fromEntries(['discover', 'fetch', 'backfill', 'deserialize'].map((name) => [name, to(name)])),
        sink: (name) => this.pipeline.sinks[name] && to(`sink ${name}`),
      },
      clock,
      deadline: this.deadline,
      sinks: Object.entries(this.pipeline.sinks).map(([name, plugin]) => sinkRefOf(name, plugin)),
      newId: () => `id${++this.#ids}`,
      report: (report) => this.reports.push(report),
    };
  }

  async handle({ queue, message }) {
    const { context, pipeline } = this;
    if (queue === 'deserialize') return deserialize(context, pipeline, message, () => pipeline.source.connect(runtime));
    if (queue.startsWith('sink ')) {
      const sinkName = queue.slice('sink '.length);
      await using driver = new SinkDriver(pipeline.sinks[sinkName], {
        runtime,
        sinkName,
        onOverwrite: pipeline.onOverwrite,
        rules: pipeline.rules,
      });
      return await sink(context, driver, message);
    }
    await using source = await pipeline.source.connect(runtime);
    if (queue !== 'discover') return await fetch(context, pipeline, source, message);
    await (message.kind === 'list'
      ? list(context, pipeline, source, message)
      : discover(context, pipeline, message.objects));
  }

  /** Handles messages until there are none but those that `holds` keeps back. */
  async drain(holds = (_sent) => false) {
    const held = [];
    for (let sent = this.messages.shift(); sent; sent = this.messages.shift()) {
      if (holds(sent)) held.push(sent);
      else await this.handle(sent);
    }
    this.messages = held;
  }

  load(holds) {
    this.messages.push({ queue: 'discover', message: { kind: 'list' } });
    return this.drain(holds);
  }

  async replay(request = {}, holds = undefined) {
    const connectSource = () => this.pipeline.source.connect(runtime);
    for (const step of await planReplay(this.context, { connectSource, ...request })) await step.run();
    await this.drain(holds);
  }

  async audit() {
    await using source = await this.pipeline.source.connect(runtime);
    return await audit(this.context, source);
  }

  /** By file name. */
  async states() {
    return Object.fromEntries((await this.audit()).map(({ uri, state }) => [uri.slice('mem://'.length), state]));
  }

  async histories() {
    return [...(await allHistories(this.context.ledger)).values()];
  }

  async rejects() {
    return Array.fromAsync(listRejects(this.context, await allHistories(this.context.ledger)));
  }
}

export const jsonLines = (count, from = 0) => Array.from({ length: count }, (_, i) => `{"id":${from + i}}\n`).join('');
export const idsIn = (plugin) =>
  plugin
    .rows()
    .map(({ id }) => Number(id))
    .sort((a, b) => a - b);
