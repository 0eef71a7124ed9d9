package dev.runably;

import dev.runably.protocol.ExitReason;
import dev.runably.protocol.MessageUpdated;
import dev.runably.protocol.RunEnded;
import dev.runably.protocol.RunResult;
import dev.runably.protocol.RunStarted;
import dev.runably.protocol.SessionEvent;
import dev.runably.protocol.TextDelta;
import java.util.stream.Stream;

/** An agent at work, up to its next exit. Its events include those of its subagents. */
public final class Run extends Streamed<SessionEvent, RunResult> {
  /** The conversation of the first run to start. Any other is a subagent's. */
  private volatile String own;

  Run(Request<RunResult> request) {
    super(request, Streamed::event);
  }

  /** The agent's own text, piece by piece. This reads the events. */
  public Stream<String> textStream() {
    return stream()
        .mapMulti(
            (event, texts) -> {
              if (event instanceof MessageUpdated update
                  && update.conversation().equals(own)
                  && update.delta() instanceof TextDelta delta) {
                texts.accept(delta.text());
              }
            });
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

  @Override
  void note(SessionEvent event) {
    if (own == null && event instanceof RunStarted) {
      own = event.conversation();
    } else if (event instanceof RunEnded && event.conversation().equals(own)) {
      request.awaitResponse(); // Or closing at this event would cancel work that is done.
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
