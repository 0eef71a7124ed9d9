package dev.runably;

import dev.runably.protocol.ExitReason;
import dev.runably.protocol.FinishReason;
import dev.runably.protocol.Lagged;
import dev.runably.protocol.MessageEnded;
import dev.runably.protocol.MessageUpdated;
import dev.runably.protocol.RpcErrorKind;
import dev.runably.protocol.RunResult;
import dev.runably.protocol.RunStarted;
import dev.runably.protocol.SessionEvent;
import dev.runably.protocol.TextDelta;
import dev.runably.protocol.TextWithdrawn;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** An agent at work, up to its next exit. Its events include those of its subagents. */
public final class Run extends Streamed<SessionEvent, RunResult> {
  /** The conversation of the first run to start. Any other is a subagent's. */
  private volatile String own;

  private volatile boolean lagged;

  /** What must come before more text. It is null until there has been any. */
  private volatile String gap;

  Run(Request<RunResult> request) {
    super(request, Streamed::event);
  }

  /**
   * The agent's own text, piece by piece. This reads the events. At their end it throws as text
   * does, or with the kind {@code OVERLOADED} if some were dropped.
   */
  public Stream<String> textStream() {
    return stream(this::checkText).mapMulti(this::pickText);
  }

  /**
   * Waits for the answer.
   *
   * @throws RunIncompleteException unless the run completed, so that no failure passes for one
   */
  public String text() {
    return completed().partialText();
  }

  /** Waits for the answer in the shape of the {@code outputSchema}. It throws as text does. */
  public <T> T output(Class<T> type) {
    var parsed = completed().parsed();
    if (parsed == null) {
      throw new IllegalStateException("The run has no output. Give it an outputSchema.");
    }
    return Json.MAPPER.convertValue(parsed, type);
  }

  private void pickText(SessionEvent event, Consumer<String> texts) {
    if (event instanceof RunStarted && own == null) {
      own = event.conversation();
    } else if (event instanceof Lagged) {
      lagged = true;
    } else if (event instanceof MessageUpdated update
        && update.conversation().equals(own)
        && update.delta() instanceof TextDelta delta) {
      texts.accept(gap == null ? delta.text() : gap + delta.text());
      gap = "";
    } else if (event instanceof TextWithdrawn withdrawn
        && withdrawn.conversation().equals(own)
        && gap != null
        && !withdrawn.text().isBlank()) {
      gap = "\n\n[The unfinished text above is withdrawn.]\n\n";
    } else if (event instanceof MessageEnded ended
        && ended.conversation().equals(own)
        && "".equals(gap)
        && !FinishReason.PAUSE.equals(ended.message().finish())) {
      gap = "\n\n";
    }
  }

  private void checkText() {
    completed();
    if (lagged) {
      var problem = "Events were dropped, so the text may have a gap. text() has it whole.";
      throw new RunablyException(RpcErrorKind.OVERLOADED, problem);
    }
  }

  private RunResult completed() {
    var result = request.await();
    if (!result.exit().equals(ExitReason.COMPLETED)) {
      throw new RunIncompleteException(result);
    }
    return result;
  }
}
