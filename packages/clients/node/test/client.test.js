// What is particular to this client. tests-integration/clients has the rest, and runs these.
import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { after, test } from "node:test";
import { Runably, ToolOutput } from "runably";

const call = (name, args = {}) => [{ type: "tool_call", name, arguments: args }];
const tool = (name, run) => ({ name, description: name, parameters: { type: "object" }, run });
const on = (prompt, ...replies) =>
  replies.map((reply, turn_index) => ({ when: { last_user_contains: prompt, turn_index }, reply }));

const rules = [
  ...on("tool", call("it"), "Done."),
  ...on("shared", call("shared"), "Done."),
  { when: { last_user_contains: "city" }, reply: '{"name": "Oslo"}' },
  ...on("hang", ["Well", { type: "hang" }], "Back."),
  ...on("delegate", call("agent", { agent: "helper", prompt: "tool" }), "Mine."),
];
const tools = [tool("shared", () => "For every run")];
const runably = await Runably.start({ scenario: { rules }, tools });
const session = (await runably.createSession()).id;
after(() => runably.close());

async function all(items) {
  const read = [];
  for await (const item of items) read.push(item);
  return read;
}

async function toolResult(run, prompt = "tool") {
  const events = await all(runably.send({ session, prompt, tools: [tool("it", run)] }));
  return events.find((event) => event.type === "tool_ended").result;
}

test("a tool may return any value", async () => {
  assert.equal((await toolResult(() => ({ text: 1 }))).text, '{"text":1}');
  assert.equal((await toolResult(() => {})).type, "success");
  const data = { kind: "chart", value: { points: [1] } };
  assert.deepEqual((await toolResult(() => new ToolOutput({ text: "Drawn", data }))).data, data);
});

test("a tool may throw any value", async () => {
  const result = await toolResult(() => Promise.reject({ status: 503 }));
  assert.deepEqual(result, { type: "error", text: "{ status: 503 }" });
});

test("a result that cannot be sent does not pass for a call that had no effect", async () => {
  for (const returned of [{ id: 1n }, new ToolOutput({ text: 1n })]) {
    assert.match((await toolResult(() => returned)).text, /ran to its end.*BigInt/);
  }
});

test("the tools of start serve every run", async () => {
  assert.equal((await toolResult(() => {}, "shared")).text, "For every run");
});

test("a misspelt field of a tool is refused", async () => {
  const tools = [{ ...tool("it", () => {}), aproval: true }];
  await assert.rejects(runably.send({ session, prompt: "tool", tools }).result, /aproval/);
});

test("a tool may be an instance of a class", async () => {
  class Counter {
    #count = 41;
    name = "it";
    description = "Counts.";
    parameters = { type: "object" };
    get approval() {
      return true;
    }
    run() {
      return ++this.#count;
    }
  }
  const tools = [new Counter()];
  const { conversation, waits } = await runably.send({ session, prompt: "tool", tools }).result;
  const answers = [{ wait: waits[0].id, verdict: "allow" }];
  const events = await all(runably.resume({ conversation, answers, tools }));
  assert.equal(events.find((event) => event.type === "tool_ended").result.text, "42");
});

test("output has the schema's shape", async () => {
  const output_schema = { type: "object", properties: { name: { type: "string" } } };
  const run = runably.send({ session, prompt: "city", output_schema });
  assert.deepEqual(await run.output(), { name: "Oslo" });
});

test("the text stream leaves out subagents, even if one's answer is the first event", async () => {
  await runably.saveAgent({ agent: { id: "helper", description: "Helps." } });
  const tools = [{ ...tool("it", () => {}), approval: true }];
  const params = { session, prompt: "delegate", agent_definition: { id: "boss" }, tools };
  const { conversation, waits } = await runably.send(params).result;
  assert.notEqual(waits[0].conversation, conversation);
  const answers = [{ wait: waits[0].id, verdict: "allow" }];
  const run = runably.resume({ conversation, answers, tools });
  assert.deepEqual(await all(run.textStream()), ["Mine."]);
});

test("the conversation is free once the loop is left", async () => {
  const conversation = "left";
  for await (const _ of runably.send({ session, conversation, prompt: "hang" }).textStream()) break;
  assert.equal((await runably.state({ conversation })).status, "stopped");
});

test("leaving at the last event keeps the result", async () => {
  const run = runably.send({ session, prompt: "city" });
  for await (const event of run) if (event.type === "run_ended") break;
  assert.equal((await run.result).exit, "completed");
});

test("a watch begins with its loop, so that none gathers events unread", async () => {
  const { conversation } = await runably.send({ session, prompt: "city" }).result;
  const watch = runably.watch({ conversation });
  await runably.send({ session, conversation, prompt: "city" }).result;
  for await (const snapshot of watch) return assert.equal(snapshot.messages.length, 4);
  assert.fail("There was no snapshot.");
});

test("a signal that is aborted already sends nothing, and one that is not is let go", async () => {
  const aborted = { signal: AbortSignal.abort("No") };
  await assert.rejects(runably.createSession({}, aborted), (reason) => reason === "No");
  const { signal } = new AbortController();
  assert.equal((await runably.listSessions({}, { signal })).sessions.length, 1);
  assert.deepEqual(getEventListeners(signal, "abort"), []);
});

test("a server that never answers can be given up on", async () => {
  const command = [process.execPath, "-e", "process.stdin.resume()"];
  const starting = Runably.start({ command, signal: AbortSignal.timeout(50) });
  await assert.rejects(starting, { name: "TimeoutError" });
});
