import type { RpcErrorKind } from "./protocol.js";

/** The protocol's kinds and the client's own. A newer server may send others. */
export type RunablyErrorKind =
  RpcErrorKind | "server_missing" | "server_failed" | "closed" | "run_incomplete";

/** A call was refused, or the server is gone. What a model or a tool did is in the run's result. */
export class RunablyError extends Error {
  override readonly name = "RunablyError";
  readonly kind: RunablyErrorKind;

  constructor(kind: RunablyErrorKind, message: string, options?: ErrorOptions) {
    super(message, options);
    this.kind = kind;
  }
}
