package dev.runably;

import dev.runably.protocol.ExitReason;
import dev.runably.protocol.RpcErrorKind;
import dev.runably.protocol.RunResult;

/** The answer of a run that did not complete was read. */
public final class RunIncompleteException extends RunablyException {
  private static final long serialVersionUID = 1;

  private final transient RunResult result;

  RunIncompleteException(RunResult result) {
    super(RpcErrorKind.RUN_INCOMPLETE, describe(result));
    this.result = result;
  }

  /** How the run ended, and what it waits for. */
  public RunResult result() {
    return result;
  }

  private static String describe(RunResult result) {
    if (ExitReason.BLOCKED.equals(result.exit())) {
      return "The run was blocked. Show its refusal.";
    }
    var error = result.error();
    var cause = error == null ? "" : " (%s: %s)".formatted(error.kind(), error.message());
    var next = result.waits().isEmpty() ? "resume carries on" : "Answer its waits with resume";
    return "The run has no answer: it ended with \"%s\"%s. %s."
        .formatted(result.exit(), cause, next);
  }
}
