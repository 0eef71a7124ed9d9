// Tabs with the official clients in them. Each line of standard input is code to run in one.

import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";
import { Chat } from "@ai-sdk/react";
import * as ai from "ai";

const AsyncFunction = (async () => {}).constructor;
const tabs = new Map();

class Tab {
  /** What the clients warned of, and the type of the last event of each stream. */
  warnings = warnings;
  ends = [];

  constructor({ urls, id, user }) {
    Object.assign(this, { urls, id, user });
    this.requests = 0;
  }

  /** As behind a load balancer: each request goes to the next worker. */
  fetch = async (path, init = {}) => {
    const headers = { ...init.headers, authorization: this.user };
    const url = this.urls[this.requests++ % this.urls.length] + path;
    const response = await fetch(url, { ...init, headers });
    if (!response.headers.get("content-type")?.startsWith("text/event-stream")) return response;
    const stream = this.ends.push(null) - 1;
    const decoder = new TextDecoder();
    let unread = "";
    const noteEnds = new TransformStream({
      transform: (bytes, output) => {
        const frames = (unread + decoder.decode(bytes, { stream: true })).split("\n\n");
        unread = frames.pop();
        for (const frame of frames.filter((each) => each.startsWith("data: {"))) {
          const { type, finishReason, outcome } = JSON.parse(frame.slice(6));
          this.ends[stream] = [type, finishReason ?? outcome?.type].join(" ").trim();
        }
        output.enqueue(bytes);
      },
    });
    return new Response(response.body.pipeThrough(noteEnds), response);
  };

  async stored() {
    const response = await this.fetch(`/api/chat/${this.id}`);
    if (response.status === 404) return [];
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  useChat(options = {}) {
    const transport = new ai.DefaultChatTransport({ fetch: this.fetch });
    return (this.chat = new Chat({ id: this.id, transport, ...options }));
  }

  agUi(initialMessages = []) {
    const options = { url: "/ag-ui", threadId: this.id, fetch: this.fetch, initialMessages };
    return (this.agent = new HttpAgent(options));
  }

  async until(condition) {
    while (!condition()) await new Promise((resolve) => setTimeout(resolve, 5));
  }
}

const warnings = [];
console.warn = (...words) => warnings.push(words.join(" "));
console.error = () => {};
// The AG-UI client leaves a rejection behind when a connection breaks. A browser only logs those.
process.on("unhandledRejection", () => {});

createInterface({ input: process.stdin })
  .on("close", () => process.exit())
  .on("line", async (line) => {
    const { call, tab: name, settings, code, value } = JSON.parse(line);
    if (!tabs.has(name)) tabs.set(name, new Tab(settings));
    const tab = tabs.get(name);
    const run = async () =>
      new AsyncFunction("tab", "chat", "agent", "ai", "value", code)(tab, tab.chat, tab.agent, ai, value);
    const outcome = await run().then(
      (result) => ({ result }),
      (error) => ({ error: String(error) }),
    );
    console.log(JSON.stringify({ call, ...outcome }));
  });
