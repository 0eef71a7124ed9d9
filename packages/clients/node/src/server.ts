import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { access, constants } from "node:fs/promises";
import { basename, delimiter, extname, isAbsolute, join } from "node:path";
import type { Readable } from "node:stream";
import { RunablyError } from "./errors.js";

const STDERR_KEPT = 4000;
const PIPE_GRACE_MS = 500;

export interface ServerOptions {
  /** Connects to a running server, as in `ws://127.0.0.1:8000/rpc`, and starts none. */
  url?: string;
  /** That server's token. */
  token?: string;
  /** The server's whole command. By default, `["runably", "serve"]`. */
  command?: readonly string[];
  cwd?: string;
  /** Added to this process's environment. */
  env?: NodeJS.ProcessEnv;
  /**
   * How many milliseconds the server has to stop a cancelled call before the call gives up on it,
   * and to exit before it is killed. By default, 10,000.
   */
  closeTimeout?: number;
}

/** Carries lines to a server and back. */
export interface Transport {
  /** Resolves to how the server ended, once the last line has been given out. */
  readonly ended: Promise<string>;
  readonly closeTimeout: number;
  readonly stderr: string;
  read(onLine: (line: string) => void): void;
  write(line: string): void;
  stop(): Promise<void>;
}

/** The child process: lines in, lines out, and how it ended. */
export class Server implements Transport {
  readonly ended: Promise<string>;
  readonly closeTimeout: number;
  readonly #child: ChildProcessWithoutNullStreams;
  #stderr = "";

  static async start(options: ServerOptions): Promise<Server> {
    const [program = "", ...args] = options.command ?? ["runably", "serve"];
    try {
      const env = { ...process.env, ...options.env };
      const file = await locate(program, options.env?.PATH ?? process.env.PATH ?? "");
      const child = spawn(file, args, { cwd: options.cwd, env, windowsHide: true });
      await once(child, "spawn");
      return new Server(child, options.closeTimeout ?? 10_000);
    } catch (cause) {
      const place = options.cwd ? ` in ${options.cwd}` : "";
      const advice = "Install runably-cli so that `runably` is on PATH, or pass `command`.";
      const message = `Cannot start "${program}"${place} (${cause}). ${advice}`;
      throw new RunablyError("server_missing", message, { cause });
    }
  }

  private constructor(child: ChildProcessWithoutNullStreams, closeTimeout: number) {
    this.#child = child;
    this.closeTimeout = closeTimeout;
    child.stdin.on("error", () => {}); // A broken pipe means an exit, which says more.
    child.stdout.once("end", () => this.stop()); // No response can come any more.
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT);
    });
    // A process that the server left behind may hold the pipes open for ever.
    child.once("exit", () => {
      setTimeout(() => {
        child.stdout.destroy();
        child.stderr.destroy();
      }, PIPE_GRACE_MS).unref();
    });
    this.ended = new Promise((resolve) => {
      child.once("close", (status, signal) => resolve(signal ?? `status ${status}`));
    });
  }

  /** The end of what the server has written to its standard error. */
  get stderr(): string {
    return this.#stderr.trim();
  }

  read(onLine: (line: string) => void): void {
    splitLines(this.#child.stdout, onLine);
  }

  write(line: string): void {
    if (this.#child.stdin.writable) this.#child.stdin.write(`${line}\n`);
  }

  /** The end of its input tells the server to interrupt its runs and exit. */
  async stop(): Promise<void> {
    this.#child.stdin.end();
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), this.closeTimeout);
    await this.ended;
    clearTimeout(timer);
  }
}

/** `spawn` may look in the current folder too, which may be a stranger's checkout. */
async function locate(program: string, path: string): Promise<string> {
  if (basename(program) !== program) return program;
  const name = process.platform === "win32" && !extname(program) ? `${program}.exe` : program;
  for (const folder of path.split(delimiter).filter(isAbsolute)) {
    try {
      await access(join(folder, name), constants.X_OK);
      return join(folder, name);
    } catch {
      // It may be in a later folder.
    }
  }
  throw new Error("it is not on PATH");
}

/** Unlike `readline`, this splits at line feeds alone, and drops a line that was cut short. */
function splitLines(stream: Readable, onLine: (line: string) => void): void {
  let unfinished = "";
  stream.setEncoding("utf8").on("data", (text: string) => {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) onLine(line);
  });
}
