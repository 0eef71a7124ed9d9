export { type Handlers, Runably, type StartOptions, type WithTools } from "./client.js";
export { RunablyError, type RunablyErrorKind } from "./errors.js";
export type * from "./protocol.js";
export { PROTOCOL_VERSION } from "./protocol.js";
export type { ServerOptions } from "./server.js";
export type { Run, Stream } from "./streams.js";
export { type Tool, type ToolContext, ToolOutput } from "./tools.js";
