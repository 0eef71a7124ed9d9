// Vercel's AI SDK, which has no store. One ToolLoopAgent serves every conversation.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { ToolLoopAgent, isStepCount, tool } from "ai";
import { z } from "zod";
import * as kit from "./_kit.mjs";

const lookup = tool({
  description: kit.LOOKUP,
  inputSchema: z.object({ key: z.string() }),
  execute: (input) => kit.lookup(input.key),
});

function build(baseURL, id) {
  const settings = { name: "mock", baseURL, apiKey: kit.API_KEY, includeUsage: true };
  const agent = new ToolLoopAgent({
    model: createOpenAICompatible(settings).chatModel(id),
    instructions: kit.INSTRUCTIONS,
    tools: { lookup },
    stopWhen: isStepCount(kit.MAX_TURNS),
  });

  return async function converse(prompt) {
    const run = await agent.stream({ prompt });
    for await (const delta of run.textStream) kit.onText(delta);
    const reason = await run.finishReason;
    if (reason !== "stop") throw new Error(`It ended with ${reason}.`);
  };
}

await kit.main(build);
