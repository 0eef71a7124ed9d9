import { inspect } from "node:util";
import { RunablyError } from "./errors.js";
import type { CancelParams, RpcError, ServerMethods } from "./protocol.js";
import type { Transport } from "./server.js";

export type Method = keyof ServerMethods;
export type Params<M extends Method> = ServerMethods[M]["params"];
export type Result<M extends Method> = ServerMethods[M]["result"];

/** Serves one method of the client's. The signal says that the result is no longer wanted. */
export type Callback = (params: never, signal: AbortSignal) => unknown;

/** A request in progress. */
export interface Call<R> {
  id: number;
  response: Promise<R>;
  cancel(): void;
}

interface Message {
  id?: number | string | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: RpcError;
}

interface Pending {
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** JSON-RPC in both directions. Every request settles, whatever becomes of the server. */
export class Connection {
  readonly callbacks = new Map<string, Callback>();
  maxMessageBytes = Number.POSITIVE_INFINITY;
  readonly #server: Transport;
  readonly #pending = new Map<Message["id"], Pending>();
  readonly #serving = new Map<Message["id"], AbortController>();
  #lastId = 0;
  /** Why no more can be sent. */
  #failure?: RunablyError;
  /** What the server did to be stopped. */
  #fault?: string;

  constructor(server: Transport) {
    this.#server = server;
    this.callbacks.set("cancel", ({ request }: CancelParams) => {
      this.#serving.get(request)?.abort();
    });
    server.read((line) => this.#receive(line));
    server.ended.then((how) => this.#end(how));
  }

  request<M extends Method>(method: M, params: Params<M>, signal?: AbortSignal): Call<Result<M>> {
    const id = ++this.#lastId;
    const cancel = () => {
      const pending = this.#pending.get(id);
      if (!pending) return;
      this.notify("cancel", { request: id });
      const silence = new RunablyError("cancelled", "The server did not stop the call in time.");
      setTimeout(pending.reject, this.#server.closeTimeout, silence).unref();
    };
    const response = new Promise<Result<M>>((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.#failure) throw this.#failure;
      this.#write({ id, method, params });
      this.#pending.set(id, { resolve, reject });
      signal?.addEventListener("abort", cancel);
    })
      .catch((error) => {
        throw signal?.aborted && error?.kind === "cancelled" ? signal.reason : error;
      })
      .finally(() => signal?.removeEventListener("abort", cancel));
    return { id, response, cancel };
  }

  notify<M extends "cancel" | "progress">(method: M, params: Params<M>): void {
    this.#write({ method, params });
  }

  async close(): Promise<void> {
    this.#failure ??= new RunablyError("closed", "The client is closed. Start another.");
    await this.#server.stop();
  }

  #write(message: object): void {
    const line = JSON.stringify({ jsonrpc: "2.0", ...message }, wellFormed);
    if (Buffer.byteLength(line) > this.maxMessageBytes) {
      const problem = `The message is longer than the server's ${this.maxMessageBytes} bytes.`;
      throw new RunablyError("too_large", `${problem} Send less at a time.`);
    }
    this.#server.write(line);
  }

  #receive(line: string): void {
    const message = parse(line);
    const pending = this.#pending.get(message?.id);
    if (message?.method) {
      const callback = this.callbacks.get(message.method);
      if (message.id !== undefined) void this.#serve(message, callback);
      else callback?.(message.params as never, NEVER);
    } else if (message && pending) {
      this.#pending.delete(message.id);
      const { error, result } = message;
      if (error) pending.reject(new RunablyError(error.data?.kind ?? "internal", error.message));
      else pending.resolve(result);
    } else if (message?.id === null) {
      process.emitWarning(`Runably refused a notification. ${message.error?.message}`);
    } else {
      // It may have been meant as a response, for which a call would then wait for ever.
      this.#fault ??= `was stopped for writing ${line.slice(0, 500)}`;
      void this.#server.stop();
    }
  }

  async #serve({ id, method, params }: Message, callback?: Callback): Promise<void> {
    if (!callback) {
      this.#write({ id, error: { code: -32601, message: `The client has no method ${method}.` } });
      return;
    }
    const controller = new AbortController();
    this.#serving.set(id, controller);
    let preface = "";
    try {
      const result = await callback(params as never, controller.signal);
      preface = "The call ran to its end, but its result cannot be sent. ";
      this.#write({ id, result: result ?? {} });
    } catch (error) {
      this.#write({ id, error: { code: -32000, message: preface + describe(error) } });
    } finally {
      this.#serving.delete(id);
    }
  }

  #end(how: string): void {
    const { stderr } = this.#server;
    const lastWords = stderr && `\nIts standard error ends:\n${stderr}`;
    const problem = `The Runably server ${this.#fault ?? `ended with ${how}`}.`;
    this.#failure ??= new RunablyError("server_failed", `${problem} Start another.${lastWords}`);
    for (const pending of this.#pending.values()) pending.reject(this.#failure);
    for (const controller of this.#serving.values()) controller.abort(this.#failure);
    this.#pending.clear();
  }
}

const NEVER = new AbortController().signal;

function parse(line: string): Message | undefined {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

/** `slice` can leave half of a character, which UTF-8 cannot hold. */
function wellFormed(_key: string, value: unknown): unknown {
  return typeof value === "string" ? value.toWellFormed() : value;
}

/** What was thrown, for the model to read. Anything can be thrown, and of any size. */
function describe(error: unknown): string {
  try {
    return (error instanceof Error ? String(error) : inspect(error)).slice(0, 100_000);
  } catch {
    return "The call failed with an error that cannot be read.";
  }
}
