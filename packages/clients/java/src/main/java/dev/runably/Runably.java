package dev.runably;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import com.fasterxml.jackson.databind.JsonNode;
import dev.runably.protocol.CallToolParams;
import dev.runably.protocol.CompactParams;
import dev.runably.protocol.Done;
import dev.runably.protocol.Handler;
import dev.runably.protocol.InitializeParams;
import dev.runably.protocol.InitializeResult;
import dev.runably.protocol.PlainCalls;
import dev.runably.protocol.ResumeParams;
import dev.runably.protocol.RpcErrorKind;
import dev.runably.protocol.RunResult;
import dev.runably.protocol.RunWorkflowParams;
import dev.runably.protocol.SendParams;
import dev.runably.protocol.SessionEvent;
import dev.runably.protocol.ToolDefinition;
import dev.runably.protocol.WatchItem;
import dev.runably.protocol.WatchParams;
import dev.runably.protocol.WorkflowResult;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/**
 * The runtime, in a child process or at a URL. Share one among threads: it serves many calls at
 * once. A call that is refused fails with a {@link RunablyException}, and cancelling a call's
 * future cancels the call.
 */
public final class Runably extends PlainCalls implements AutoCloseable {
  private final Connection connection;
  private final List<Tool> sharedTools;

  Runably(Transport server, List<Tool> sharedTools) {
    this.connection = new Connection(server);
    this.sharedTools = sharedTools;
  }

  /** Says how to start a client. Every option has a default. */
  public static RunablyBuilder builder() {
    return new RunablyBuilder();
  }

  /** Runs an agent on a prompt, to the run's next exit. */
  public Run send(SendParams params, Tool... tools) {
    return new Run(withTools("send", params, RunResult.class, List.of(tools)));
  }

  /** Answers waits, or carries on after a crash or an interrupt. Pass the tools again. */
  public Run resume(ResumeParams params, Tool... tools) {
    return new Run(withTools("resume", params, RunResult.class, List.of(tools)));
  }

  /** Summarises a conversation now. */
  public Run compact(CompactParams params) {
    return new Run(request("compact", params, RunResult.class));
  }

  /** Runs a workflow or, with the id of an earlier run, carries that on. */
  public Streamed<SessionEvent, WorkflowResult> runWorkflow(RunWorkflowParams params) {
    return new Streamed<>(request("run_workflow", params, WorkflowResult.class), Streamed::event);
  }

  /** What is stored and then each event, whichever process drives, until you close it. */
  public Streamed<WatchItem, Done> watch(WatchParams params) {
    return new Streamed<>(request("watch", params, Done.class), Streamed::watchItem);
  }

  /** Interrupts every run, and returns once the server has ended. */
  @Override
  public void close() {
    connection.close();
  }

  @Override
  protected <R> CompletableFuture<R> call(String method, Object params, Class<R> result) {
    return request(method, params, result).result;
  }

  void initialize(
      Map<Handler, Callback<JsonNode, ?>> handlers, Map<String, Object> script, Duration timeout) {
    connection.callbacks.put("call_tool", this::callTool);
    handlers.forEach((name, handler) -> connection.callbacks.put(name.toString(), handler));
    var params = new InitializeParams(PROTOCOL_VERSION, List.copyOf(handlers.keySet()), script);
    var request = withTools("initialize", params, InitializeResult.class, sharedTools);
    if (!request.isAnsweredWithin(timeout)) {
      connection.abandon("was stopped for not answering within " + timeout.toMillis() + " ms");
    }
    var server = request.await();
    if (server.protocolVersion() != PROTOCOL_VERSION) {
      throw new RunablyException(
          RpcErrorKind.UNSUPPORTED_VERSION,
          "The server speaks protocol %d, not %d. Install the same release of this and runably-cli."
              .formatted(server.protocolVersion(), PROTOCOL_VERSION));
    }
    connection.maxMessageBytes = server.maxMessageBytes();
  }

  private <R> Request<R> request(String method, Object params, Class<R> result) {
    return connection.request(method, params, result, List.of());
  }

  private <R> Request<R> withTools(String method, Object params, Class<R> type, List<Tool> tools) {
    var definitions = tools.stream().map(Tool::definition).toList();
    return connection.request(method, new WithTools(params, definitions), type, tools);
  }

  private Object callTool(JsonNode json) throws Exception {
    var params = Json.decode(json, CallToolParams.class);
    var name = params.call().tool();
    return Stream.concat(connection.toolsOf(params.call().request()).stream(), sharedTools.stream())
        .filter(tool -> tool.definition().name().equals(name))
        .findFirst()
        .orElseThrow(() -> new IllegalArgumentException("The client has no tool " + name + "."))
        .run(json.get("arguments"), new ToolContext(params, connection));
  }

  record WithTools(@JsonUnwrapped Object params, List<ToolDefinition> tools) {}
}
