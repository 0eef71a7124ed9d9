package dev.runably;

import com.fasterxml.jackson.annotation.JsonValue;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import dev.runably.protocol.CallToolResult;
import dev.runably.protocol.ToolDefinition;
import java.time.Duration;
import java.util.concurrent.CompletionStage;

/** A tool that runs in this process. It is immutable, so runs can share it. */
public final class Tool {
  /** What a tool does. Its thread is interrupted if the call is, or if the server ends. */
  @FunctionalInterface
  public interface Body<A> {
    /**
     * The model reads what this returns or throws: a string as it is, and any other value as JSON.
     * A {@link CallToolResult} can add attachments, or data for a UI. A future is waited for.
     */
    Object run(A arguments, ToolContext context) throws Exception;
  }

  private final ToolDefinition definition;
  private final Body<JsonNode> body;

  private Tool(ToolDefinition definition, Body<JsonNode> body) {
    this.definition = definition;
    this.body = body;
  }

  /**
   * Defines a tool. Unless you say otherwise, it is taken to have effects and needs no approval.
   *
   * @param schema the JSON Schema that the server checks the arguments against
   * @param type what Jackson reads the arguments into, such as a record or {@code JsonNode}
   */
  public static <A> Tool of(
      String name, String description, String schema, Class<A> type, Body<A> body) {
    return new Tool(
        new ToolDefinition(name, description, Json.object(schema)),
        (arguments, context) -> body.run(Json.MAPPER.treeToValue(arguments, type), context));
  }

  /** A copy that is declared to change nothing. */
  public Tool readOnly() {
    return with(options().readOnly(true));
  }

  /** A copy whose calls wait for a person's approval. */
  public Tool needingApproval() {
    return with(options().approval(true));
  }

  /** A copy whose calls are given up if they wait this long for a person or a result. */
  public Tool expiringAfter(Duration time) {
    return with(options().expires(time.toMillis() / 1000.0));
  }

  /** A copy that is never called: the run pauses until it is given a result of this schema. */
  public Tool external(String returns) {
    return with(options().external(true).returns(Json.object(returns)));
  }

  /** A copy whose result is the run's answer. */
  public Tool endingTheRun() {
    return with(options().finalValue(true));
  }

  /** What the server and the model are told. */
  public ToolDefinition definition() {
    return definition;
  }

  Returned run(JsonNode arguments, ToolContext context) throws Exception {
    var value = body.run(arguments, context);
    // An interrupt would not stop a future's work, so it must not pass for the end of the call.
    return new Returned(
        value instanceof CompletionStage<?> later ? later.toCompletableFuture().join() : value);
  }

  private ToolDefinition.Builder options() {
    var old = definition;
    var options =
        ToolDefinition.builder(old.name(), old.description(), old.parameters())
            .readOnly(old.readOnly())
            .approval(old.approval())
            .external(old.external())
            .returns(old.returns())
            .finalValue(old.finalValue());
    return old.expires() == null ? options : options.expires(old.expires());
  }

  private Tool with(ToolDefinition.Builder options) {
    return new Tool(options.build(), body);
  }

  /** It is encoded as it is sent, so that a failure to encode is not taken for the tool's own. */
  record Returned(Object value) {
    @JsonValue
    CallToolResult encode() throws JsonProcessingException {
      if (value instanceof CallToolResult result) {
        return result;
      }
      if (value instanceof CharSequence text) {
        return new CallToolResult(text.toString());
      }
      return new CallToolResult(value == null ? "" : Json.MAPPER.writeValueAsString(value));
    }
  }
}
