// The scenario program. ../README.md says what it must do.
import { once } from "node:events";
import type { Answer, Handlers, Run, SessionEvent, Tool } from "runably";
import { Runably, RunablyError } from "runably";

const [verb = "", ...command] = process.argv.slice(2);

function print(key: string, ...values: unknown[]): void {
  process.stdout.write(`${[key, ...values].join(" ").replaceAll("\n", " ")}\n`);
}

async function report(call: () => Promise<unknown>): Promise<void> {
  try {
    await call();
  } catch (error) {
    if (!(error instanceof RunablyError)) throw error;
    print("error", error.kind, error.message);
  }
}

async function pause(): Promise<void> {
  print("pause");
  await once(process.stdin, "data");
  process.stdin.destroy();
}

function latch() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

const [holdBegan, holdEnded, release, everyoneMet] = [latch(), latch(), latch(), latch()];
let meeting = 0;

function tool<A>(name: string, types: Record<string, string>, run: Tool<A>["run"]): Tool<A> {
  const properties = Object.fromEntries(
    Object.entries(types).map(([key, type]) => [key, { type }]),
  );
  const approval = name === "refund";
  const parameters = { type: "object", properties };
  return { name, description: name, parameters, approval, read_only: !approval, run };
}

const tools: Tool[] = [
  tool<{ city: string }>("weather", { city: "string" }, ({ city }, { progress }) => {
    progress("Looking");
    return `Snow in ${city}`;
  }),
  tool("fail", {}, () => {
    throw new Error("The printer is on fire");
  }),
  tool("mumble", {}, () => {
    throw Object.assign(new Error(), { message: Object.create(null) });
  }),
  tool<{ text: string; times: number }>("repeat", { text: "string", times: "integer" }, (args) =>
    args.text.repeat(args.times),
  ),
  tool("cut", {}, () => "a😀".slice(0, 2)),
  tool<{ order: string }>("refund", { order: "string" }, ({ order }) => {
    print("refunded", order);
    return "Refunded";
  }),
  tool("meet", {}, async () => {
    if (++meeting === 50) everyoneMet.open();
    await everyoneMet.opened;
    return "Met";
  }),
  tool("hold", {}, async (_, { signal }) => {
    holdBegan.open();
    await Promise.race([release.opened, once(signal, "abort")]);
    if (signal.aborted) print("hold", "cancelled");
    holdEnded.open();
    signal.throwIfAborted();
    return "Released";
  }),
];

const handlers: Record<string, Handlers> = {
  guard: {
    check_permission: ({ call }) => ({ decision: "deny", reason: `No ${call.tool} today` }),
  },
  tour: { ask_user: ({ question }) => ({ answer: `Because of ${question.text}` }) },
};

function show(event: SessionEvent): void {
  if (event.type === "message_updated" && event.delta.type === "text_delta") {
    print("delta", event.delta.text);
  } else if (event.type === "tool_updated" && event.update.type === "tool_progress") {
    print("progress", event.update.text);
  } else if (event.type === "tool_ended") {
    print("tool", event.tool, event.result.type, event.result.text);
  }
}

function follow(run: Run): Promise<void> {
  return report(async () => {
    for await (const event of run) show(event);
    const { exit, waits } = await run.result;
    print("exit", exit);
    for (const wait of waits) print("wait", wait.tool);
    print("text", await run.text());
  });
}

async function play(client: Runably): Promise<unknown> {
  const conversation = "main";
  const session = (await client.createSession()).id;
  const cancel = new AbortController();
  const send = (prompt = "Go", id = conversation) =>
    client.send({ session, conversation: id, prompt, tools }, id === "main" ? cancel : {});
  const whileHeld = (action: () => unknown) =>
    Promise.all([follow(send()), holdBegan.opened.then(action)]);
  const cancelled = (error: unknown) => {
    if (error !== cancel.signal.reason) throw error;
    print("cancelled");
  };

  switch (verb) {
    case "chat":
    case "guard":
      return follow(send());
    case "read":
      for await (const text of send().textStream()) print("piece", text);
      return;
    case "tardy": {
      const run = send();
      await run.result;
      for await (const text of run.textStream()) print("piece", text);
      return;
    }
    case "tour": {
      await follow(send());
      print("compacted", (await client.compact({ conversation }).result).conversation);
      const input = { task: "Say {input}", inputs: ["a", "b"] };
      const workflow = client.runWorkflow({ session, workflow: "fanout", input });
      for await (const event of workflow) show(event);
      return print("workflow", (await workflow.result).status);
    }
    case "impatient": {
      const run = send();
      cancel.abort();
      await follow(run).catch(cancelled);
      return print("session", (await client.createSession()).id);
    }
    case "answer": {
      const { waits } = await client.waits({ conversation });
      const answers = waits.map((wait): Answer => ({ wait: wait.id, verdict: "allow" }));
      return follow(client.resume({ conversation, answers, tools }));
    }
    case "many":
      return Promise.all(
        Array.from({ length: 50 }, async (_, n) => {
          let reply = "";
          for await (const text of send(`Customer ${n}.`, `c${n}`).textStream()) reply += text;
          print("reply", n, reply);
        }),
      );
    case "leave":
      for await (const _ of send()) {
        await holdBegan.opened;
        break;
      }
      await holdEnded.opened;
      return print("left");
    case "stubborn":
      await client.close();
      return pause();
    case "interrupt":
      return whileHeld(() => client.interrupt({ conversation }));
    case "cancel":
      await whileHeld(() => cancel.abort()).catch(cancelled);
      return holdEnded.opened;
    case "steer":
      return whileHeld(() => client.steer({ conversation, prompt: "Be brief" }).then(release.open));
    case "slow":
      return whileHeld(() => follow(send("Meanwhile", "other")).then(release.open));
    case "errors":
      return whileHeld(async () => {
        await report(() => send().result);
        await report(() => client.getSession({ session: "nowhere" }));
        await report(() => client.createSession({ folder: "/no/such/folder" }));
        release.open();
      });
    case "killed":
      return whileHeld(async () => {
        await report(async () => {
          for await (const item of client.watch({ conversation })) {
            if (item.type === "snapshot") await pause();
          }
        });
        await report(() => client.listSessions());
        await holdEnded.opened;
      });
    case "close":
      return whileHeld(async () => {
        await client.close();
        await client.close();
        await report(() => client.listSessions());
        await holdEnded.opened;
        await pause();
      });
    default:
      throw new Error(`There is no verb ${verb}.`);
  }
}

await report(async () => {
  await using client = await Runably.start({
    ...(command[0]?.startsWith("ws:") && { url: command[0], token: command[1] }),
    command: command.length ? command : undefined,
    closeTimeout: verb === "stubborn" || verb === "impatient" ? 100 : undefined,
    handlers: handlers[verb],
  });
  await play(client);
});
