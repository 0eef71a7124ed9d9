package dev.runably;

import dev.runably.protocol.RpcErrorKind;

/** The server could not be started, or has ended. No call on this client can succeed. */
public final class ServerException extends RunablyException {
  private static final long serialVersionUID = 1;

  ServerException(RpcErrorKind kind, String message, Throwable cause) {
    super(kind, message, cause);
  }
}
