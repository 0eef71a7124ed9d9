package dev.runably;

import static java.lang.System.Logger.Level.WARNING;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MINUTES;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.runably.protocol.CancelParams;
import dev.runably.protocol.RpcErrorKind;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicLong;

/** JSON-RPC in both directions. Every request settles, whatever becomes of the server. */
final class Connection {
  private static final int METHOD_NOT_FOUND = -32601;
  private static final int CALL_FAILED = -32000;

  final Map<String, Callback<JsonNode, ?>> callbacks = new ConcurrentHashMap<>();
  volatile long maxMessageBytes = Long.MAX_VALUE;

  private final Transport server;
  private final AtomicLong lastId = new AtomicLong();
  private final Map<Long, Request<?>> pending = new ConcurrentHashMap<>();
  private final Map<JsonNode, Job> serving = new ConcurrentHashMap<>();

  /** These run the user's code. There is no limit, so that a slow tool stalls nothing. */
  private final ExecutorService workers =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          1,
          MINUTES,
          new SynchronousQueue<>(),
          Server.daemons("worker"),
          (lateWork, pool) -> lateWork.run());

  private boolean closed;

  /** What the server did to be stopped. */
  private String fault;

  /** Why no more can be sent. */
  private String failure;

  Connection(Transport server) {
    this.server = server;
    server.listen(this::receive, this::end);
  }

  <R> Request<R> request(String method, Object params, Class<R> type, List<Tool> tools) {
    long id = lastId.incrementAndGet();
    var request = new Request<>(type, tools, workers, () -> cancel(id));
    try {
      var line = encode(message().put("id", id).put("method", method).putPOJO("params", params));
      register(id, request);
      server.write(line);
    } catch (RunablyException e) {
      request.fail(e);
    }
    return request;
  }

  /** Sends a notification. */
  void tell(String method, Object params) {
    server.write(encode(message().put("method", method).putPOJO("params", params)));
  }

  List<Tool> toolsOf(long id) {
    var request = pending.get(id);
    return request == null ? List.of() : request.tools;
  }

  /** Stops a server that misbehaves, which fails every request. */
  synchronized void abandon(String why) {
    if (fault == null) {
      fault = why;
      server.stop();
    }
  }

  void close() {
    synchronized (this) {
      closed |= failure == null && fault == null;
    }
    server.stop();
    server.join();
  }

  /** The server has time to stop a request, so that its conversation is free when it ends. */
  private void cancel(long id) {
    tell("cancel", new CancelParams(id));
    var problem = "The server did not stop the call in time.";
    server.afterTimeout(() -> fail(id, new RunablyException(RpcErrorKind.CANCELLED, problem)));
  }

  private void fail(long id, RunablyException error) {
    var request = pending.remove(id);
    if (request != null) {
      request.fail(error);
    }
  }

  private synchronized void register(long id, Request<?> request) {
    if (closed || failure != null) {
      throw refusal();
    }
    pending.put(id, request);
  }

  private synchronized RunablyException refusal() {
    return closed
        ? new RunablyException(RpcErrorKind.CLOSED, "The client is closed. Start another.")
        : new ServerException(RpcErrorKind.SERVER_FAILED, failure, null);
  }

  private void receive(byte[] line) {
    var message = parse(line);
    var id = message.path("id");
    var method = message.path("method").textValue();
    if (method != null && id.isMissingNode()) {
      heed(method, message.path("params"));
    } else if (method != null) {
      serve(id, method, message.path("params"));
    } else if (id.isNull()) {
      var refused = "The server refused a notification: " + message.path("error");
      System.getLogger("dev.runably").log(WARNING, refused);
    } else if (id.isIntegralNumber()) {
      settle(id.asLong(), message);
    } else {
      // It may have been meant as a response, for which a call would then wait for ever.
      abandon("was stopped for writing " + new String(line, 0, Math.min(line.length, 500), UTF_8));
    }
  }

  private void settle(long id, JsonNode response) {
    var request = pending.remove(id);
    if (request == null) {
      return; // Its caller has given up on it.
    }
    if (response.hasNonNull("error")) {
      var kind = RpcErrorKind.of(response.at("/error/data/kind").asText("internal"));
      request.fail(new RunablyException(kind, response.at("/error/message").asText()));
    } else {
      request.succeed(response.path("result"));
    }
  }

  private void heed(String method, JsonNode params) {
    var id = params.path("request");
    var request = pending.get(id.asLong());
    var job = serving.get(id);
    if ((method.equals("event") || method.equals("snapshot")) && request != null) {
      request.add(params.required(method));
    } else if (method.equals("cancel") && job != null) {
      job.cancel();
    }
  }

  private synchronized void serve(JsonNode id, String method, JsonNode params) {
    var callback = callbacks.get(method);
    if (callback == null) {
      refuse(id, METHOD_NOT_FOUND, "The client has no method " + method + ".");
    } else if (!closed && failure == null) {
      var job = new Job();
      serving.put(id, job);
      workers.execute(() -> respond(id, job, callback, params));
    }
  }

  private void respond(JsonNode id, Job job, Callback<JsonNode, ?> callback, JsonNode params) {
    var preface = "";
    try {
      var result = job.run(() -> callback.call(params));
      preface = "The call ran to its end, but its result cannot be sent. ";
      server.write(encode(responseTo(id).putPOJO("result", result == null ? Map.of() : result)));
    } catch (Throwable e) { // The server waits for a response even after a StackOverflowError.
      refuse(id, CALL_FAILED, preface + describe(e));
    } finally {
      serving.remove(id);
    }
  }

  /** What was thrown, for the model to read. Its message is the user's code, and may throw too. */
  private static String describe(Throwable thrown) {
    try {
      var text = thrown.toString();
      return text.substring(0, Math.min(text.length(), 100_000));
    } catch (Throwable e) {
      return thrown.getClass().getName();
    }
  }

  private void refuse(JsonNode id, int code, String text) {
    server.write(encode(responseTo(id).putPOJO("error", Map.of("code", code, "message", text))));
  }

  private synchronized void end(String ending) {
    var how = fault == null ? "ended with " + ending : fault;
    var lastWords = server.stderr().isEmpty() ? "" : "\nIts standard error ends:\n";
    failure = "The Runably server " + how + ". Start another." + lastWords + server.stderr();
    pending.keySet().forEach(id -> fail(id, refusal()));
    serving.values().forEach(Job::cancel);
    workers.shutdown();
  }

  private byte[] encode(ObjectNode message) {
    byte[] line;
    try {
      // By way of a string, since substring can leave half of a character: getBytes replaces it.
      line = Json.MAPPER.writeValueAsString(message).getBytes(UTF_8);
    } catch (JsonProcessingException e) {
      var problem = "A value cannot be written as JSON: " + e.getMessage();
      throw new RunablyException(RpcErrorKind.INVALID_PARAMS, problem, e);
    }
    if (line.length > maxMessageBytes) {
      var problem = "The message is longer than the server's %d bytes. Send less at a time.";
      throw new RunablyException(RpcErrorKind.TOO_LARGE, problem.formatted(maxMessageBytes));
    }
    return line;
  }

  private static ObjectNode message() {
    return Json.MAPPER.createObjectNode().put("jsonrpc", "2.0");
  }

  private static ObjectNode responseTo(JsonNode id) {
    return message().set("id", id);
  }

  private static JsonNode parse(byte[] line) {
    try {
      return Json.MAPPER.readTree(line);
    } catch (IOException e) {
      return Json.MAPPER.missingNode();
    }
  }
}
