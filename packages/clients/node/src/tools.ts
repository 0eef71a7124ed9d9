import type { CallRef, CallToolResult, ToolData, ToolDefinition } from "./protocol.js";

/** A tool that runs in this process. */
export interface Tool<Arguments = unknown> extends ToolDefinition {
  /**
   * The model reads what it returns or throws: a string as it is, and any other value as JSON.
   * The server has checked the arguments against `parameters`.
   */
  run(args: Arguments, context: ToolContext): unknown;
}

export interface ToolContext {
  /** Aborted when the call is interrupted or times out, and when the server ends. */
  signal: AbortSignal;
  call: CallRef;
  /** The same on every attempt at this call. Pass it to a service that can drop repeats. */
  idempotencyKey: string;
  /** Says how the call is going, in a `tool_updated` event. */
  progress(text: string, data?: ToolData): void;
}

/** A tool returns this to give attachments, or data for a UI, beside its text. */
export class ToolOutput {
  readonly result: CallToolResult;

  constructor(result: CallToolResult) {
    this.result = result;
  }
}

export function definitionOf(tool: Tool): ToolDefinition {
  // Naming the fields reads a class's getters. Others go too, so a misspelt one is refused.
  const { run: _, name, description, parameters, read_only, approval, ...rest } = tool;
  const { expires, external, returns, final } = tool;
  const options = { read_only, approval, expires, external, returns, final };
  return { name, description, parameters, ...options, ...rest };
}

/** It is encoded as it is sent, so that a failure to encode is not taken for the tool's own. */
export function resultOf(returned: unknown): { toJSON(): CallToolResult } {
  return {
    toJSON() {
      if (returned instanceof ToolOutput) return returned.result;
      return { text: typeof returned === "string" ? returned : (JSON.stringify(returned) ?? "") };
    },
  };
}
