import { type Callback, Connection, type Method, type Params, type Result } from "./connection.js";
import { RunablyError } from "./errors.js";
import type * as wire from "./protocol.js";
import { type CallOptions, PlainCalls, PROTOCOL_VERSION } from "./protocol.js";
import { Server, type ServerOptions, type Transport } from "./server.js";
import { Socket } from "./socket.js";
import { type Begin, Run, Stream } from "./streams.js";
import { definitionOf, resultOf, type Tool } from "./tools.js";

/** Hooks, permission decisions and questions for a person, each under its name in the protocol. */
export type Handlers = {
  [M in wire.Handler]?: (
    params: wire.ClientMethods[M]["params"],
    signal: AbortSignal,
  ) => wire.ClientMethods[M]["result"] | Promise<wire.ClientMethods[M]["result"]>;
};

export interface StartOptions extends ServerOptions {
  /** For every run, those of workflows too. */
  tools?: readonly Tool[];
  handlers?: Handlers;
  /** A script for the `test` provider, which then takes the place of the default model. */
  scenario?: Record<string, unknown>;
  /** Gives up on a server that has not finished starting. */
  signal?: AbortSignal;
}

export type WithTools<P> = Omit<P, "tools"> & { tools?: readonly Tool[] };

/** What the server's messages about one request need. */
interface Listener {
  push(item: unknown): void;
  tools: readonly Tool[];
}

/** The runtime, in a child process or at a URL. Share one: it serves many calls at once. */
export class Runably extends PlainCalls implements AsyncDisposable {
  readonly #connection: Connection;
  readonly #tools: readonly Tool[];
  readonly #listeners = new Map<number, Listener>();

  /** Starts or connects to the server, and checks that it speaks this version of the protocol. */
  static async start(options: StartOptions = {}): Promise<Runably> {
    const { url, signal } = options;
    const server = await (url ? Socket.connect(url, options, signal) : Server.start(options));
    const client = new Runably(server, options.tools ?? []);
    const giveUp = () => client.close();
    options.signal?.addEventListener("abort", giveUp);
    try {
      await client.#initialize(options);
      options.signal?.throwIfAborted();
      return client;
    } catch (error) {
      await client.close();
      throw options.signal?.aborted ? options.signal.reason : error;
    } finally {
      options.signal?.removeEventListener("abort", giveUp);
    }
  }

  private constructor(server: Transport, tools: readonly Tool[]) {
    super();
    this.#tools = tools;
    this.#connection = new Connection(server);
    const push = (request: number, item: unknown) => this.#listeners.get(request)?.push(item);
    this.#connection.callbacks
      .set("event", (params: wire.EventParams) => push(params.request, params.event))
      .set("snapshot", (params: wire.SnapshotParams) => push(params.request, params.snapshot))
      .set("call_tool", (params: wire.CallToolParams, signal) => this.#callTool(params, signal));
  }

  /** Runs an agent on a prompt, to the run's next exit. */
  send({ tools = [], ...rest }: WithTools<wire.SendParams>, options?: CallOptions): Run {
    const params = { ...rest, tools: tools.map(definitionOf) };
    return new Run(this.#begin("send", params, options, tools));
  }

  /** Answers waits, or carries on after a crash or an interrupt. Pass the tools again. */
  resume({ tools = [], ...rest }: WithTools<wire.ResumeParams>, options?: CallOptions): Run {
    const params = { ...rest, tools: tools.map(definitionOf) };
    return new Run(this.#begin("resume", params, options, tools));
  }

  /** Summarises a conversation now. */
  compact(params: wire.CompactParams, options?: CallOptions): Run {
    return new Run(this.#begin("compact", params, options));
  }

  /** Runs a workflow or, with the id of an earlier run, carries that on. */
  runWorkflow(
    params: wire.RunWorkflowParams,
    options?: CallOptions,
  ): Stream<wire.SessionEvent, wire.WorkflowResult> {
    return new Stream(this.#begin("run_workflow", params, options));
  }

  /** What is stored and then each event, whichever process drives, while the loop lasts. */
  async *watch(
    params: wire.WatchParams,
    options?: CallOptions,
  ): AsyncIterable<wire.Snapshot | wire.SessionEvent> {
    yield* new Stream<wire.Snapshot | wire.SessionEvent, wire.Done>(
      this.#begin("watch", params, options),
    );
  }

  /** Interrupts every run, and resolves once the server has ended. */
  close(): Promise<void> {
    return this.#connection.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  protected call<M extends Method>(method: M, params: Params<M>, options?: CallOptions) {
    return this.#connection.request(method, params, options?.signal).response;
  }

  async #initialize({ handlers = {}, scenario, signal }: StartOptions): Promise<void> {
    const given = Object.entries<Callback | undefined>(handlers);
    const handles: wire.Handler[] = [];
    for (const [name, handler] of given) {
      if (!handler) continue;
      handles.push(name as wire.Handler);
      this.#connection.callbacks.set(name, handler.bind(handlers));
    }
    const tools = this.#tools.map(definitionOf);
    const params = { protocol_version: PROTOCOL_VERSION, handles, tools, scenario };
    signal?.throwIfAborted();
    const { protocol_version, max_message_bytes } = await this.call("initialize", params);
    if (protocol_version !== PROTOCOL_VERSION) {
      const problem = `The server speaks protocol ${protocol_version}, not ${PROTOCOL_VERSION}.`;
      const advice = "Install the same release of this package and of runably-cli.";
      throw new RunablyError("unsupported_version", `${problem} ${advice}`);
    }
    this.#connection.maxMessageBytes = max_message_bytes;
  }

  #begin<M extends Method, Item>(
    method: M,
    params: Params<M>,
    options?: CallOptions,
    tools: readonly Tool[] = [],
  ): Begin<Item, Result<M>> {
    return (push) => {
      const call = this.#connection.request(method, params, options?.signal);
      this.#listeners.set(call.id, { push, tools });
      return { ...call, response: call.response.finally(() => this.#listeners.delete(call.id)) };
    };
  }

  async #callTool(params: wire.CallToolParams, signal: AbortSignal) {
    const { call, idempotency_key: idempotencyKey } = params;
    const offered = [...(this.#listeners.get(call.request)?.tools ?? []), ...this.#tools];
    const tool = offered.find(({ name }) => name === call.tool);
    if (!tool) throw new Error(`The client has no tool ${call.tool}.`);
    const progress = (text: string, data?: wire.ToolData) =>
      this.#connection.notify("progress", { part: call.part, text, data });
    return resultOf(await tool.run(params.arguments, { signal, call, idempotencyKey, progress }));
  }
}
