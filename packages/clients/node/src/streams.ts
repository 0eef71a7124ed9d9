import { type Item as AnyItem, Backlog } from "./backlog.js";
import type { Call } from "./connection.js";
import { RunablyError } from "./errors.js";
import type { RunResult, SessionEvent } from "./protocol.js";

/** Makes the request, whose items go to `push`. */
export type Begin<Item, R> = (push: (item: Item) => void) => Call<R>;

/** A request that has begun. Its items wait to be read, up to a limit, and are read once. */
export class Stream<Item extends AnyItem, R> implements AsyncIterable<Item> {
  /** It settles whether or not the items are read. */
  readonly result: Promise<R>;
  readonly #items = new Backlog();
  readonly #cancel: () => void;
  readonly #settled: Promise<unknown>;

  constructor(begin: Begin<Item, R>) {
    const { response, cancel } = begin((item) => this.#items.push(item));
    const end = () => this.#items.end();
    this.result = response;
    this.#cancel = cancel;
    this.#settled = response.then(end, end);
  }

  /** Throws if the request fails. Leaving early cancels it, and waits until it has stopped. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Item> {
    try {
      yield* this.#items as AsyncIterable<Item>;
      await this.result;
    } finally {
      this.#cancel();
      await this.#settled;
    }
  }
}

/** An agent at work, up to its next exit. Its events include those of its subagents. */
export class Run extends Stream<SessionEvent, RunResult> {
  /**
   * The agent's own text, piece by piece. This reads the events. At their end it throws as `text`
   * does, or with `overloaded` if some were dropped.
   */
  async *textStream(): AsyncGenerator<string> {
    let own: string | undefined; // The first run to start. Any other is a subagent's.
    let lagged = false;
    let gap: string | undefined; // What must come before more text, once there has been any.
    for await (const event of this) {
      if (event.type === "run_started") own ??= event.conversation;
      if (event.type === "lagged") lagged = true;
      if (event.conversation !== own) continue;
      if (event.type === "message_updated" && event.delta.type === "text_delta") {
        yield (gap ?? "") + event.delta.text;
        gap = "";
      } else if (event.type === "text_withdrawn" && gap !== undefined && event.text.trim()) {
        gap = "\n\n[The unfinished text above is withdrawn.]\n\n";
      } else if (event.type === "message_ended" && gap === "") {
        if (event.message.finish !== "pause") gap = "\n\n";
      }
    }
    await this.#completed();
    if (lagged) {
      const problem = "Events were dropped, so the text may have a gap.";
      throw new RunablyError("overloaded", `${problem} \`text\` has it whole.`);
    }
  }

  /** The answer. It rejects unless the run completed, so that a failure never passes for one. */
  async text(): Promise<string> {
    return (await this.#completed()).partial_text;
  }

  /** The answer in the shape of `output_schema`. It rejects as `text` does. */
  async output<T = unknown>(): Promise<T> {
    const { parsed, partial_text } = await this.#completed();
    return (parsed === undefined ? partial_text : parsed) as T;
  }

  async #completed(): Promise<RunResult> {
    const result = await this.result;
    if (result.exit === "completed") return result;
    if (result.exit === "blocked") {
      throw new RunablyError("run_incomplete", "The run was blocked. Show its `refusal`.");
    }
    const cause = result.error ? ` (${result.error.kind}: ${result.error.message})` : "";
    const next = result.waits.length ? "Answer its waits with `resume`" : "`resume` carries on";
    const problem = `The run has no answer: it ended with "${result.exit}"${cause}.`;
    throw new RunablyError("run_incomplete", `${problem} ${next}.`);
  }
}
