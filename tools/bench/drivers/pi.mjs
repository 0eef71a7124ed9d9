// pi's agent core, which has no store. An Agent holds one conversation, so each gets its own.
import { Agent } from "@earendil-works/pi-agent-core";
import { createModels, createProvider } from "@earendil-works/pi-ai";
import { openAICompletionsApi } from "@earendil-works/pi-ai/api/openai-completions.lazy";
import * as kit from "./_kit.mjs";

const lookup = {
  name: "lookup",
  label: "Lookup",
  description: kit.LOOKUP,
  parameters: { type: "object", properties: { key: { type: "string" } }, required: ["key"] },
  async execute(_call, { key }) {
    return { content: [{ type: "text", text: await kit.lookup(key) }], details: {} };
  },
};

function describe(baseUrl, id) {
  return {
    id,
    name: id,
    provider: "mock",
    api: "openai-completions",
    baseUrl,
    input: ["text"],
    reasoning: false,
    contextWindow: 10_000_000,
    maxTokens: 32_000,
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
  };
}

function build(baseUrl, id) {
  const model = describe(baseUrl, id);
  const registry = createModels();
  const resolve = async () => ({ auth: { apiKey: kit.API_KEY } });
  registry.setProvider(
    createProvider({
      id: model.provider,
      name: "Mock",
      baseUrl,
      api: openAICompletionsApi(),
      auth: { apiKey: { name: "Key", resolve } },
      models: [model],
    }),
  );

  return async function converse(prompt) {
    const agent = new Agent({
      initialState: { model, systemPrompt: kit.INSTRUCTIONS, tools: [lookup] },
      streamFn: (...request) => registry.streamSimple(...request),
    });
    agent.subscribe(({ assistantMessageEvent: update }) => {
      if (update?.type === "text_delta") kit.onText(update.delta);
    });
    await agent.prompt(prompt);
    const { stopReason, errorMessage } = agent.state.messages.at(-1);
    if (stopReason !== "stop") throw new Error(`It ended with ${stopReason}: ${errorMessage}`);
  };
}

await kit.main(build);
