package dev.runably;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import dev.runably.protocol.AgentDefinition;
import dev.runably.protocol.Answer;
import dev.runably.protocol.Approval;
import dev.runably.protocol.AskUserResult;
import dev.runably.protocol.CallToolResult;
import dev.runably.protocol.CompactParams;
import dev.runably.protocol.ConversationStatus;
import dev.runably.protocol.CreateSessionParams;
import dev.runably.protocol.ExitReason;
import dev.runably.protocol.FilePart;
import dev.runably.protocol.OnPromptResult;
import dev.runably.protocol.OnReplyResult;
import dev.runably.protocol.OnStopResult;
import dev.runably.protocol.PostToolResult;
import dev.runably.protocol.PreToolResult;
import dev.runably.protocol.Resource;
import dev.runably.protocol.ResumeParams;
import dev.runably.protocol.RevokeGrantParams;
import dev.runably.protocol.RpcErrorKind;
import dev.runably.protocol.RunEnded;
import dev.runably.protocol.RunWorkflowParams;
import dev.runably.protocol.SendParams;
import dev.runably.protocol.Snapshot;
import dev.runably.protocol.ToolData;
import dev.runably.protocol.ToolEnded;
import dev.runably.protocol.ToolFailure;
import dev.runably.protocol.ToolResult;
import dev.runably.protocol.ToolSuccess;
import dev.runably.protocol.Verdict;
import dev.runably.protocol.WatchParams;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** What is particular to this client. tests-integration/clients has the rest, and runs these. */
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class RunablyTest {
  private static final String SCRIPT =
      """
      {"rules": [
        {"when": {"last_user_contains": "tool", "turn_index": 0},
         "reply": [{"type": "tool_call", "name": "it", "arguments": {}}]},
        {"when": {"last_user_contains": "delegate", "turn_index": 0},
         "reply": [{"type": "tool_call", "name": "agent",
                    "arguments": {"agent": "helper", "prompt": "tool"}}]},
        {"when": {"last_user_contains": "question", "turn_index": 0},
         "reply": [{"type": "tool_call", "name": "ask_user", "arguments": {"question": "Why?"}}]},
        {"when": {"last_user_contains": "delegate"}, "reply": "Mine."},
        {"when": {"last_user_contains": "city"}, "reply": "{\\"name\\": \\"Oslo\\"}"},
        {"when": {"last_user_contains": "hang"}, "reply": ["Well", {"type": "hang"}]}
      ], "turns": ["Done.", "Done.", "Done."]}\
      """;

  @TempDir static Path home;
  private static Runably runably;
  private static String session;

  record City(String name) {}

  @BeforeAll
  static void start() {
    runably = builder().start();
    session = runably.createSession().join().id();
  }

  @AfterAll
  static void stop() {
    runably.close();
  }

  private static RunablyBuilder builder() {
    return Runably.builder()
        .environment("RUNABLY_HOME", home.toString())
        .environment("RUNABLY_OFFLINE", "1")
        .directory(home)
        .scenario(SCRIPT);
  }

  private static Tool tool(Tool.Body<JsonNode> body) {
    return Tool.of("it", "It.", "{\"type\": \"object\"}", JsonNode.class, body);
  }

  private static Run send(String prompt, Tool... tools) {
    return runably.send(new SendParams(session, prompt), tools);
  }

  private static ToolResult toolResult(Run run) {
    var ended = run.stream().filter(ToolEnded.class::isInstance).toList();
    return ((ToolEnded) ended.get(0)).result();
  }

  private static ToolResult returning(Object value) {
    return toolResult(send("tool", tool((arguments, context) -> value)));
  }

  @Test
  void aToolMayReturnAnyValue() {
    assertEquals("{\"name\":\"Oslo\"}", returning(new City("Oslo")).text());
    assertEquals("Later", returning(CompletableFuture.supplyAsync(() -> "Later")).text());
    assertInstanceOf(ToolSuccess.class, returning(null));

    var data = new ToolData("chart", Map.of("points", List.of(1)));
    var file = new FilePart("a.txt", "text/plain", new byte[] {65, 66});
    var drawn = (ToolSuccess) returning(new CallToolResult("Drawn", data, List.of(file)));
    assertEquals(data, drawn.data());
    assertArrayEquals(file.data(), ((FilePart) drawn.attachments().get(0)).data());
  }

  @Test
  void aToolMayThrowAnError() {
    var tool =
        tool(
            (arguments, context) -> {
              throw new StackOverflowError();
            });
    assertEquals("java.lang.StackOverflowError", toolResult(send("tool", tool)).text());
  }

  @Test
  void aResultThatCannotBeSentDoesNotPassForACallThatHadNoEffect() {
    var result = assertInstanceOf(ToolFailure.class, returning(new Object()));
    assertTrue(result.text().contains("ran to its end"), result.text());
  }

  @Test
  void aStringMayBeLongerThanJacksonsDefaultLimit() {
    var params = CreateSessionParams.builder().name("long!".repeat(4_200_000)).build();
    assertEquals(21_000_000, runably.createSession(params).join().name().length());
  }

  @Test
  void hooksAndSharedToolsServeEveryRun() {
    var builder =
        builder()
            .tools(tool((arguments, context) -> arguments.path("word").asText()))
            .preTool(call -> call.call().tool().equals("it") ? say("Hello") : null)
            .postTool(call -> new PostToolResult(new ToolSuccess(call.result().text() + "!")))
            .onStop(stop -> new OnStopResult(stop.text().equals("Done.") ? "A city" : null))
            .askUser(ask -> new AskUserResult("Because of " + ask.question().text()));
    try (var client = builder.start()) {
      var run = client.send(new SendParams(session, "tool"));
      assertEquals("Hello!", toolResult(run).text());
      assertEquals("{\"name\": \"Oslo\"}", run.text());
      var answer = toolResult(client.send(new SendParams(session, "question"))).text();
      assertTrue(answer.contains("Because of Why?"), answer);
    }
  }

  @Test
  void guardrailsMaskAndRefuse() {
    var refusal = OnReplyResult.builder().refusal("No.").build();
    var builder =
        builder()
            .onPrompt(prompt -> new OnPromptResult("city"))
            .onReply(reply -> reply.text().contains("Oslo") ? refusal : null);
    try (var client = builder.start()) {
      var run = client.send(new SendParams(session, "Masked"));
      assertEquals("No.", assertThrows(RunIncompleteException.class, run::text).result().refusal());
    }
  }

  @Test
  void anOutsideResultCanEndTheRun() {
    var tool =
        tool((arguments, context) -> "Never called")
            .expiringAfter(Duration.ofHours(1))
            .external("{\"type\": \"object\"}")
            .endingTheRun();
    var paused = send("tool", tool).result().join();
    var wait = paused.waits().get(0);
    assertNotEquals(null, wait.until());

    var answer = Answer.builder(wait.id(), Verdict.RETURNED).value(new City("Oslo")).build();
    var params = ResumeParams.builder(paused.conversation()).answers(List.of(answer)).build();
    assertEquals(new City("Oslo"), runably.resume(params, tool).output(City.class));
  }

  private static PreToolResult say(String word) {
    return PreToolResult.builder().arguments(Map.of("word", word)).build();
  }

  @Test
  void outputIsReadIntoARecord() {
    var schema = Json.object("{\"type\": \"object\", \"properties\": {\"name\": {}}}");
    var run = runably.send(SendParams.builder(session, "city").outputSchema(schema).build());
    assertEquals(new City("Oslo"), run.output(City.class));
    assertThrows(IllegalStateException.class, () -> send("city").output(City.class));
  }

  @Test
  void theTextStreamLeavesOutSubagentsEvenIfOnesAnswerIsTheFirstEvent() {
    runably.saveAgent(AgentDefinition.builder("helper").description("Helps.").build()).join();
    var tool = tool((arguments, context) -> "Ran").needingApproval();
    var boss = SendParams.builder(session, "delegate").agentDefinition(new AgentDefinition("boss"));
    var run = runably.send(boss.build(), tool);
    var paused = assertThrows(RunIncompleteException.class, run::text).result();
    var wait = paused.waits().get(0);
    assertInstanceOf(Approval.class, wait.request());
    assertNotEquals(paused.conversation(), wait.conversation());

    var answers = List.of(new Answer(wait.id(), Verdict.ALLOW));
    var params = ResumeParams.builder(paused.conversation()).answers(answers).build();
    assertEquals(List.of("Mine."), runably.resume(params, tool).textStream().toList());
  }

  @Test
  void theConversationIsFreeOnceTheRunIsClosed() {
    var run = runably.send(SendParams.builder(session, "hang").conversation("left").build());
    try (var texts = run.textStream()) {
      assertEquals("Well", texts.findFirst().orElseThrow());
    }
    assertSame(ConversationStatus.STOPPED, runably.state("left").join().status());
    assertThrows(CancellationException.class, run::text);
  }

  @Test
  void closingAtTheLastEventKeepsTheResult() {
    var run = send("city");
    try (run) {
      assertTrue(run.stream().anyMatch(RunEnded.class::isInstance));
    }
    assertSame(ExitReason.COMPLETED, run.result().join().exit());
  }

  @Test
  void aTimeoutOnTheFutureStopsTheRun() {
    var run = send("hang");
    assertEquals("Well", run.textStream().findFirst().orElseThrow());
    var unused = run.result().orTimeout(1, MILLISECONDS);
    var thrown = assertThrows(CompletionException.class, () -> run.forEach(event -> {}));
    assertInstanceOf(TimeoutException.class, thrown.getCause());
  }

  @Test
  void anInterruptOfTheWaitingThreadStopsTheRun() {
    var run = send("hang");
    Thread.currentThread().interrupt();
    assertThrows(CancellationException.class, run::text);
    assertTrue(Thread.interrupted());
    assertThrows(CancellationException.class, run.result()::join);
  }

  @Test
  void codeChainedToAFutureMayWaitForAnotherCall() {
    var chained = new CountDownLatch(1);
    var tool =
        tool(
            (arguments, context) -> {
              chained.await();
              return runably.getSession(context.call().session()).join().id();
            });
    var run = send("tool", tool);
    var status =
        run.result().thenApply(result -> runably.state(result.conversation()).join().status());
    chained.countDown();
    assertEquals(session, toolResult(run).text());
    assertSame(ConversationStatus.IDLE, status.join());
  }

  @Test
  void theOtherStreamedCallsWork() {
    var conversation = send("city").result().join().conversation();
    try (var watch = runably.watch(new WatchParams(conversation))) {
      assertEquals(2, assertInstanceOf(Snapshot.class, watch.iterator().next()).messages().size());
    }
    var compacted = runably.compact(new CompactParams(conversation)).result().join();
    assertEquals(conversation, compacted.conversation());
    var workflow = runably.runWorkflow(new RunWorkflowParams(session, "missing", null));
    var thrown = assertThrows(RunablyException.class, () -> workflow.forEach(event -> {}));
    assertSame(RpcErrorKind.CONFIGURATION, thrown.kind());
  }

  @Test
  void anUnknownVariantGoesBackAsItCame() throws Exception {
    var json = "{\"owner\":\"o\",\"resource\":{\"type\":\"printer\",\"floor\":2}}";
    var params = Json.MAPPER.readValue(json, RevokeGrantParams.class);
    assertEquals("printer", assertInstanceOf(Resource.Unknown.class, params.resource()).type());
    assertEquals(json, Json.MAPPER.writeValueAsString(params));
  }

  @Test
  void aServerThatNeverReadsIsGivenUpOn() {
    var moreThanAPipeHolds = "{\"turns\": [\"" + "x".repeat(2_000_000) + "\"]}";
    var builder =
        builder()
            .command("sleep", "900")
            .scenario(moreThanAPipeHolds)
            .startTimeout(Duration.ofMillis(50))
            .closeTimeout(Duration.ofMillis(50));
    var message = assertThrows(ServerException.class, builder::start).getMessage();
    assertTrue(message.contains("not answering within 50 ms"), message);
  }

  @Test
  void noThreadOutlivesItsClient() throws InterruptedException {
    var before = Thread.getAllStackTraces().keySet();
    var threads = new HashSet<Thread>();
    try (var client = builder().start()) {
      client.listSessions().join();
      threads.addAll(Thread.getAllStackTraces().keySet());
    }
    threads.removeIf(thread -> before.contains(thread) || !thread.getName().startsWith("runably"));
    assertFalse(threads.isEmpty());
    for (var thread : threads) {
      thread.join(30_000);
      assertFalse(thread.isAlive(), thread.getName());
    }
  }
}
