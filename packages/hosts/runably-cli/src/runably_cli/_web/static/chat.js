// One conversation on the screen, for as long as it is the one chosen.
import { $, addressOf, button, h, refill } from "./dom.js";
import { spending } from "./format.js";
import { drawMessage, json } from "./message.js";
import { get } from "./server.js";
import { Thread } from "./thread.js";
import { drawWaits } from "./waits.js";

const LOOK_FOR_SUBAGENTS_MS = 1000;
const NEAR_THE_END = 80;
const STANDINGS = { running: "Working…", stopped: "Stopped.", unfinished: "This run did not finish." };

export class Chat {
  /** The conversation without its messages, once it is known. */
  info;
  #leaving = new AbortController();
  #articles = new Map();
  #family = [];
  #requests = [];
  #drawnWaits;
  #drawnStanding;
  #frame;
  #timer;

  /** `app` has `connection`, `attempt(work)`, `titleOf(id)` and `refresh()`. */
  constructor(id, app) {
    this.thread = new Thread(id);
    this.app = app;
    this.#timer = setInterval(() => {
      if (this.running && this.thread.hasOpenCalls) app.attempt(() => this.#readFamily());
    }, LOOK_FOR_SUBAGENTS_MS);
  }

  get running() {
    return this.thread.status === "running";
  }

  async watch() {
    this.info = await this.#call("get_conversation");
    const { signal } = this.#leaving;
    if (!signal.aborted) await this.#call("watch", {}, { signal, onItem: (item) => this.#take(item) });
  }

  leave() {
    this.#leaving.abort();
    clearInterval(this.#timer);
  }

  /** A message to a run in progress reaches it before its next turn. */
  async send(prompt, onTaken) {
    if (!this.running) return this.#call("send", { session: this.info.session, prompt }, { onItem: onTaken });
    await this.#call("steer", { prompt });
    this.thread.note = "Your message goes in before the next turn.";
    this.draw();
  }

  stop() {
    return this.#call("interrupt");
  }

  childOf(call) {
    return call.child ?? this.#family.find(({ parent }) => parent?.part === call.id)?.id;
  }

  requestOf(reply) {
    return this.#requests.find((request) => request.reply === reply);
  }

  showRequest({ index, turn }) {
    this.app.attempt(async () => {
      refill($("request-body"), json(await get(`request?${this.#query}&index=${index}`)));
      $("request-title").textContent = `The request of turn ${turn}, as it was sent`;
      $("request").showModal();
    });
  }

  draw({ all = false } = {}) {
    if (all) this.thread.changed = new Set(this.thread.messages.keys());
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = undefined;
      if (this.#leaving.signal.aborted) return;
      const scroller = $("scroller");
      const follows = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END;
      this.#drawMessages();
      this.#drawStanding();
      this.#drawHeader();
      if (follows) scroller.scrollTop = scroller.scrollHeight;
    });
  }

  get #query() {
    return new URLSearchParams({ conversation: this.thread.id });
  }

  #call(method, params, options) {
    return this.app.connection.call(method, { conversation: this.thread.id, ...params }, options);
  }

  #take(item) {
    this.thread.take(item);
    const isMilestone = ["snapshot", "run_started", "run_ended"].includes(item.type);
    if (isMilestone) this.app.attempt(() => this.#catchUp());
    // Not before it is known whether it runs, or a reply would show that Escape cannot yet stop.
    if (this.thread.status) this.draw({ all: isMilestone });
  }

  /** What a watch does not tell. */
  async #catchUp() {
    if (!this.thread.status) {
      const { status } = await this.#call("state");
      this.thread.status ??= status;
    }
    this.draw({ all: true });
    await Promise.all([this.app.refresh(), this.#readFamily()]);
    // Those of store format 1 cannot be rebuilt.
    this.#requests = await get(`requests?${this.#query}`).catch(() => []);
    this.draw({ all: true });
  }

  async #readFamily() {
    const { conversations } = await this.app.connection.call("list_conversations", { session: this.info.session });
    if (conversations.length === this.#family.length || this.#leaving.signal.aborted) return;
    this.#family = conversations;
    this.#drawTree();
    this.draw({ all: true });
  }

  #drawTree() {
    let root = this.info;
    for (let above = root; above; above = this.#family.find(({ id }) => id === root.parent?.conversation)) root = above;
    const below = (of) => this.#family.filter(({ parent }) => parent?.conversation === of.id);
    const branch = (each) => {
      const link = { href: addressOf(each.id), ariaCurrent: each.id === this.thread.id ? "page" : null };
      const name = each === root ? "Main conversation" : [each.agent, each.name].filter(Boolean).join(": ");
      return h("li", h("a", link, name || each.id), below(each).length && h("ul", below(each).map(branch)));
    };
    const count = (of) => below(of).reduce((sum, each) => sum + 1 + count(each), 0);
    const open = $("agents").firstChild?.open ?? Boolean(this.info.parent);
    refill($("agents"), h("details", { open }, h("summary", `Subagents (${count(root)})`), h("ul", branch(root))));
    $("agents").hidden = !count(root);
  }

  #drawMessages() {
    const { messages, changed } = this.thread;
    for (const [id, article] of this.#articles) {
      if (messages.has(id)) continue;
      article.remove();
      this.#articles.delete(id);
    }
    for (const [id, message] of messages) {
      if (!this.#articles.has(id)) this.#articles.set(id, $("messages").appendChild(h("article")));
      if (changed.has(id)) drawMessage(this.#articles.get(id), message, this);
    }
    changed.clear();
  }

  #resume(answers) {
    $("prompt").focus();
    this.app.attempt(async () => {
      try {
        await this.#call("resume", { answers, quiet: true });
      } catch (error) {
        this.#drawnWaits = undefined; // So that they can be answered afresh.
        this.draw();
        throw error;
      }
    });
  }

  #drawStanding() {
    const { status, note, waits } = this.thread;
    if (waits !== this.#drawnWaits) refill($("waits"), drawWaits(waits, (answers) => this.#resume(answers)));
    this.#drawnWaits = waits;
    $("stop").hidden = !this.running;
    $("composer").hidden = Boolean(this.info?.parent);
    if (this.#drawnStanding === status + note) return;
    this.#drawnStanding = status + note;
    const said = [STANDINGS[status], note].filter(Boolean).join(" ");
    const resumable = STANDINGS[status] && !this.running && !this.info.parent;
    refill(
      $("standing"),
      said && [h(`span.dot.${status}`), h("span", said)],
      status === "waiting" && h("span.unseen", "The agent is waiting for your answer."),
      resumable && button("", "Resume", () => this.#resume([])),
    );
  }

  #drawHeader() {
    const replies = [...this.thread.messages.values()].filter(({ role }) => role === "assistant");
    const turns = `${replies.length} ${replies.length === 1 ? "turn" : "turns"}`;
    const title = this.app.titleOf(this.thread.id) || this.info?.name || this.info?.agent || this.thread.id;
    for (const [id, text] of [["title", title], ["totals", [turns, ...spending(replies)].join(" · ")]]) {
      if ($(id).textContent !== text) $(id).textContent = text;
    }
    document.title = `${title} · Runably`;
  }
}
