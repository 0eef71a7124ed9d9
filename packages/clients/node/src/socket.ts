import { RunablyError } from "./errors.js";
import type { ServerOptions, Transport } from "./server.js";

/** A server that is already running, on its WebSocket: one message to a frame. */
export class Socket implements Transport {
  readonly ended: Promise<string>;
  readonly closeTimeout: number;
  readonly stderr = "";
  readonly #socket: WebSocket;
  #giveUp = (_how: string) => {};

  static async connect(
    url: string,
    { token = "", closeTimeout = 10_000 }: ServerOptions,
    signal?: AbortSignal,
  ): Promise<Socket> {
    if (!globalThis.WebSocket) {
      const advice = "Use Node.js 22, or pass --experimental-websocket.";
      throw new RunablyError("server_missing", `This Node.js has no WebSocket. ${advice}`);
    }
    signal?.throwIfAborted();
    // The standard WebSocket sets no header.
    const socket = new WebSocket(url, ["runably", `bearer.${Buffer.from(token).toString("hex")}`]);
    const opened = Promise.race([
      new Promise((resolve) => socket.addEventListener("open", () => resolve(true))),
      new Promise((resolve) => socket.addEventListener("error", () => resolve(false))),
    ]);
    const abort = () => socket.close();
    signal?.addEventListener("abort", abort);
    const isOpen = await opened;
    signal?.removeEventListener("abort", abort);
    if (isOpen) return new Socket(socket, closeTimeout);
    signal?.throwIfAborted();
    const advice =
      "Check that `runably serve --http` listens there, and that the token is its own.";
    throw new RunablyError("server_missing", `Cannot connect to ${url}. ${advice}`);
  }

  private constructor(socket: WebSocket, closeTimeout: number) {
    this.#socket = socket;
    this.closeTimeout = closeTimeout;
    this.ended = new Promise((resolve) => {
      this.#giveUp = resolve;
      socket.addEventListener("close", ({ code }) => resolve(`the close code ${code}`));
    });
  }

  read(onLine: (line: string) => void): void {
    this.#socket.addEventListener("message", ({ data }) => onLine(String(data)));
  }

  write(line: string): void {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(line);
  }

  async stop(): Promise<void> {
    this.#socket.close(1000);
    const timer = setTimeout(this.#giveUp, this.closeTimeout, "silence");
    await this.ended;
    clearTimeout(timer);
  }
}
