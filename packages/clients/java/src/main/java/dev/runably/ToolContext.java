package dev.runably;

import dev.runably.protocol.CallRef;
import dev.runably.protocol.CallToolParams;
import dev.runably.protocol.ProgressParams;
import dev.runably.protocol.ToolData;

/** One call of a tool. */
public final class ToolContext {
  private final CallToolParams params;
  private final Connection connection;

  ToolContext(CallToolParams params, Connection connection) {
    this.params = params;
    this.connection = connection;
  }

  /** The session, conversation and run that it belongs to. */
  public CallRef call() {
    return params.call();
  }

  /** The same on every attempt at this call. Pass it to a service that can drop repeats. */
  public String idempotencyKey() {
    return params.idempotencyKey();
  }

  /** Says how the call is going, in a {@code ToolUpdated} event. */
  public void progress(String text) {
    progress(text, null);
  }

  /** The same, with data for a UI. */
  public void progress(String text, ToolData data) {
    connection.tell("progress", new ProgressParams(call().part(), text, data));
  }
}
