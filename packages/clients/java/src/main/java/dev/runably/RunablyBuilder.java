package dev.runably;

import com.fasterxml.jackson.databind.JsonNode;
import dev.runably.protocol.AskUserParams;
import dev.runably.protocol.AskUserResult;
import dev.runably.protocol.CheckPermissionParams;
import dev.runably.protocol.CheckPermissionResult;
import dev.runably.protocol.Handler;
import dev.runably.protocol.OnPromptParams;
import dev.runably.protocol.OnPromptResult;
import dev.runably.protocol.OnReplyParams;
import dev.runably.protocol.OnReplyResult;
import dev.runably.protocol.OnStopParams;
import dev.runably.protocol.OnStopResult;
import dev.runably.protocol.PostToolParams;
import dev.runably.protocol.PostToolResult;
import dev.runably.protocol.PreToolParams;
import dev.runably.protocol.PreToolResult;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** How to start a {@link Runably}. */
public final class RunablyBuilder {
  private final ProcessBuilder process = new ProcessBuilder();
  private final List<Tool> tools = new ArrayList<>();
  private final Map<Handler, Callback<JsonNode, ?>> handlers = new HashMap<>();
  private List<String> command = List.of("runably", "serve");
  private URI url;
  private String token;
  private Map<String, Object> scenario;
  private Duration startTimeout = Duration.ofMinutes(1);
  private Duration closeTimeout = Duration.ofSeconds(10);

  RunablyBuilder() {}

  /** The server's whole command. By default, {@code runably serve}. */
  public RunablyBuilder command(String... command) {
    this.command = List.of(command);
    return this;
  }

  /** Connects to a running server, as at {@code ws://127.0.0.1:8000/rpc}, and starts none. */
  public RunablyBuilder url(String url, String token) {
    this.url = URI.create(url);
    this.token = token;
    return this;
  }

  /** The server's working folder. By default, this process's. */
  public RunablyBuilder directory(Path directory) {
    process.directory(directory.toFile());
    return this;
  }

  /** Adds to the environment that the server inherits. */
  public RunablyBuilder environment(String name, String value) {
    process.environment().put(name, value);
    return this;
  }

  /** Adds tools for every run, those of workflows too. */
  public RunablyBuilder tools(Tool... tools) {
    this.tools.addAll(List.of(tools));
    return this;
  }

  /** A script in JSON for the test provider, which then takes the place of the default model. */
  public RunablyBuilder scenario(String json) {
    scenario = Json.object(json);
    return this;
  }

  /** How long the server has to start. By default, a minute. */
  public RunablyBuilder startTimeout(Duration timeout) {
    startTimeout = timeout;
    return this;
  }

  /**
   * How long the server has to stop a cancelled call before the call gives up on it, and to exit
   * before it is killed. By default, 10 seconds.
   */
  public RunablyBuilder closeTimeout(Duration timeout) {
    closeTimeout = timeout;
    return this;
  }

  /** Sees each prompt, steer and follow-up before it is stored, and may mask or refuse it. */
  public RunablyBuilder onPrompt(Callback<OnPromptParams, OnPromptResult> hook) {
    return handle(Handler.ON_PROMPT, OnPromptParams.class, hook);
  }

  /** Sees each whole reply before it is stored or shown, and may mask or refuse it. */
  public RunablyBuilder onReply(Callback<OnReplyParams, OnReplyResult> hook) {
    return handle(Handler.ON_REPLY, OnReplyParams.class, hook);
  }

  /** Sees each call before it runs, and may change its arguments or deny it. */
  public RunablyBuilder preTool(Callback<PreToolParams, PreToolResult> hook) {
    return handle(Handler.PRE_TOOL, PreToolParams.class, hook);
  }

  /** Sees each call's result, and may replace it. */
  public RunablyBuilder postTool(Callback<PostToolParams, PostToolResult> hook) {
    return handle(Handler.POST_TOOL, PostToolParams.class, hook);
  }

  /** Sees each answer, and may send the agent back to work. */
  public RunablyBuilder onStop(Callback<OnStopParams, OnStopResult> hook) {
    return handle(Handler.ON_STOP, OnStopParams.class, hook);
  }

  /** Decides on each call that the server's own rules do not deny. */
  public RunablyBuilder checkPermission(
      Callback<CheckPermissionParams, CheckPermissionResult> check) {
    return handle(Handler.CHECK_PERMISSION, CheckPermissionParams.class, check);
  }

  /** Answers an agent's question, which would otherwise pause the run. */
  public RunablyBuilder askUser(Callback<AskUserParams, AskUserResult> ask) {
    return handle(Handler.ASK_USER, AskUserParams.class, ask);
  }

  /**
   * Starts or connects to the server, and checks that it speaks this version of the protocol.
   *
   * @throws ServerException if it is missing, or ends or stays silent
   */
  public Runably start() {
    var server =
        url == null
            ? new Server(command, process, closeTimeout)
            : new Socket(url, token, startTimeout, closeTimeout);
    var client = new Runably(server, List.copyOf(tools));
    try {
      client.initialize(handlers, scenario, startTimeout);
      return client;
    } catch (RuntimeException e) {
      client.close();
      throw e;
    }
  }

  private <P> RunablyBuilder handle(Handler name, Class<P> type, Callback<P, ?> handler) {
    handlers.put(name, params -> handler.call(Json.decode(params, type)));
    return this;
  }
}
