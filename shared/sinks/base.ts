import type { FileEvent, HeartbeatEvent, Sink, SinkConfiguration, SinkEvent, TabletEvent } from '../contracts/sink.ts';

/** The defaults of a sink. Override `transferTablet`, or `transferFile` to take a commit as a whole. */
export abstract class BaseSink<Parameters> implements Sink<Parameters> {
  protected parameters!: Parameters;
  protected configuration!: SinkConfiguration;

  customize(parameters: Parameters, configuration: SinkConfiguration): void | Promise<void> {
    this.parameters = parameters;
    this.configuration = configuration;
  }

  async handshake(): Promise<void> {}

  async heartbeat(): Promise<void> {}

  async transfer(event: SinkEvent): Promise<void> {
    if (event.kind === 'heartbeat') return this.transferEvent(event);
    if (event.kind === 'tablet') return this.transferTablet(event);
    try {
      await this.transferFile(event);
    } finally {
      await event.close();
    }
  }

  async close(): Promise<void> {}

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  protected async transferFile(file: FileEvent): Promise<void> {
    let index = 0;
    let rowsSent = 0;
    for await (const tablet of file.tablets()) {
      const firstRow = rowsSent;
      const refuse = (row: number, reason: string): void => file.refuse(firstRow + row, reason);
      await this.transfer({ kind: 'tablet', commit: file.commit, tablet, index: index++, refuse });
      rowsSent += tablet.rowCount;
    }
  }

  protected async transferTablet(_event: TabletEvent): Promise<void> {
    throw new Error(
      `${this.configuration.sinkName} takes whole commits, not single tablets; a sink that extends BaseSink overrides transferFile or transferTablet`,
    );
  }

  protected async transferEvent(_event: HeartbeatEvent): Promise<void> {}
}
