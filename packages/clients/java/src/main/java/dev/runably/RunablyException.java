package dev.runably;

import dev.runably.protocol.RpcErrorKind;

/** A call was refused, or the server is gone. What a model or a tool did is in the run's result. */
public sealed class RunablyException extends RuntimeException
    permits RunIncompleteException, ServerException {
  private static final long serialVersionUID = 1;

  private final String kind;

  RunablyException(RpcErrorKind kind, String message) {
    this(kind, message, null);
  }

  RunablyException(RpcErrorKind kind, String message, Throwable cause) {
    super(message, cause);
    this.kind = kind.toString();
  }

  /** Why the call failed. Go by this, and not by the message. */
  public RpcErrorKind kind() {
    return RpcErrorKind.of(kind);
  }
}
