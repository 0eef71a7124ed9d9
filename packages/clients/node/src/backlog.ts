import type { SessionEvent, Snapshot } from "./protocol.js";

const LIMIT = 4096;

export type Item = SessionEvent | Snapshot;

/** Unread events. At the limit deltas are merged, and then the oldest give way to a `lagged`. */
export class Backlog {
  #items: Item[] = [];
  readonly #missed = new Map<string, number>();
  #ended = false;
  #changed = () => {};

  push(item: Item): void {
    if (this.#items.length >= LIMIT) this.#makeRoom();
    this.#items.push(item);
    this.#changed();
  }

  end(): void {
    this.#ended = true;
    this.#changed();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Item> {
    while (true) {
      const item = this.#take();
      if (item) yield item;
      else if (this.#ended) return;
      else await this.#change();
    }
  }

  #change(): Promise<void> {
    const earlier = this.#changed;
    return new Promise((resolve) => {
      this.#changed = () => {
        this.#changed = () => {};
        earlier();
        resolve();
      };
    });
  }

  #take(): Item | undefined {
    for (const [conversation, missed] of this.#missed) {
      this.#missed.delete(conversation);
      return { type: "lagged", conversation, missed };
    }
    return this.#items.shift();
  }

  #makeRoom(): void {
    const merged: Item[] = [];
    for (const item of this.#items) {
      const [earlier, later] = [pieceOf(merged.at(-1)), pieceOf(item)];
      if (earlier && later?.of === earlier.of) earlier.piece.text += later.piece.text;
      else merged.push(item);
    }
    // Half, so that this is rarely needed.
    for (const { conversation } of merged.splice(0, Math.max(0, merged.length - LIMIT / 2))) {
      this.#missed.set(conversation, (this.#missed.get(conversation) ?? 0) + 1);
    }
    this.#items = merged;
  }
}

/** `of` is equal for pieces of the same text. */
function pieceOf(item?: Item): { of: string; piece: { text: string } } | undefined {
  if (item?.type === "message_updated") {
    return { of: item.message + item.delta.type, piece: item.delta };
  }
  if (item?.type === "tool_updated" && item.update.type === "tool_call_chunk") {
    return { of: item.part, piece: item.update };
  }
  return undefined;
}
