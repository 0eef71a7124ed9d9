/** A conversation as a watch tells it. `changed` holds the messages that must be drawn again. */
export class Thread {
  messages = new Map();
  changed = new Set();
  waits = [];
  /** "running", "waiting", "idle", "stopped" or "unfinished". */
  status;
  /** What to say beside the status. */
  note = "";
  #calls = new Map();

  constructor(id) {
    this.id = id;
  }

  get hasOpenCalls() {
    return [...this.messages.values()].at(-1)?.parts.some((part) => part.type === "tool" && !part.result);
  }

  take(item) {
    switch (item.type) {
      case "snapshot":
        this.messages.clear();
        for (const message of item.messages) this.#put(message);
        this.waits = item.waits;
        this.status = undefined;
        break;
      case "run_started":
        Object.assign(this, { status: "running", waits: [], note: "" });
        break;
      case "run_ended":
        this.#end(item.result);
        break;
      case "message_started":
        this.#put({ id: item.message, role: item.role, parts: [] });
        this.note = "";
        break;
      case "message_ended":
        this.#put(item.message);
        break;
      case "message_updated":
        this.#grow(this.#partsOf(item.message), item.delta);
        break;
      case "text_withdrawn":
        withdraw(this.#partsOf(item.message), item.text.length);
        break;
      case "tool_started": {
        const call = { type: "tool", id: item.part, name: item.tool, arguments: {} };
        this.#partsOf(item.message).push(call);
        this.#calls.set(call.id, { call, message: item.message });
        break;
      }
      case "tool_updated":
        if (item.update.type === "tool_running") this.#change(item.part, { arguments: item.update.arguments });
        if (item.update.type === "tool_progress") this.#change(item.part, { progress: item.update.text });
        break;
      case "tool_ended":
        this.#change(item.part, { result: item.result, ran: item.ran });
        break;
      case "retry_scheduled":
        this.note = `${item.error.message} Trying again…`;
        break;
      case "compaction_started":
        this.note = "Summarising the conversation…";
        break;
    }
  }

  #end({ exit, waits, error, refusal }) {
    const statuses = { completed: "idle", blocked: "idle", waiting_for_input: "waiting", interrupted: "stopped" };
    this.status = statuses[exit] ?? "unfinished";
    this.waits = waits ?? [];
    this.note = error?.message ?? refusal ?? (statuses[exit] ? "" : `It ended with ${exit}.`);
    const parts = [...this.messages.values()].at(-1)?.parts ?? [];
    if (parts.some((part) => part.error?.message === this.note)) this.note = "";
  }

  #put(message) {
    message.parts ??= [];
    this.messages.set(message.id, message);
    this.changed.add(message.id);
    for (const call of message.parts) {
      if (call.type === "tool") this.#calls.set(call.id, { call, message: message.id });
    }
  }

  #partsOf(message) {
    this.changed.add(message);
    return this.messages.get(message)?.parts ?? [];
  }

  #grow(parts, { type, text }) {
    const kind = type === "text_delta" ? "text" : "reasoning";
    if (parts.at(-1)?.type === kind) parts.at(-1).text += text;
    else parts.push({ type: kind, text });
  }

  #change(part, changes) {
    const found = this.#calls.get(part);
    if (!found) return;
    Object.assign(found.call, changes);
    this.changed.add(found.message);
  }
}

function withdraw(parts, length) {
  let left = length;
  for (const part of parts.filter(({ type }) => type === "text").reverse()) {
    const cut = Math.min(left, part.text.length);
    part.text = part.text.slice(0, part.text.length - cut);
    left -= cut;
  }
}
