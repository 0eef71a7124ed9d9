import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import dev.runably.Run;
import dev.runably.Runably;
import dev.runably.RunablyException;
import dev.runably.Tool;
import dev.runably.protocol.Answer;
import dev.runably.protocol.AskUserResult;
import dev.runably.protocol.CheckPermissionResult;
import dev.runably.protocol.CompactParams;
import dev.runably.protocol.CreateSessionParams;
import dev.runably.protocol.Decision;
import dev.runably.protocol.MessageUpdated;
import dev.runably.protocol.ResumeParams;
import dev.runably.protocol.RunWorkflowParams;
import dev.runably.protocol.SendParams;
import dev.runably.protocol.SessionEvent;
import dev.runably.protocol.Snapshot;
import dev.runably.protocol.TextDelta;
import dev.runably.protocol.ToolEnded;
import dev.runably.protocol.ToolProgress;
import dev.runably.protocol.ToolUpdated;
import dev.runably.protocol.Verdict;
import dev.runably.protocol.WaitsParams;
import dev.runably.protocol.WatchParams;
import java.io.PrintStream;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;

/** The scenario program. ../README.md says what it must do. */
public final class Scenarios {
  private static final PrintStream OUT = new PrintStream(System.out, true, UTF_8);
  private static final String MAIN = "main";

  private final CountDownLatch holdBegan = new CountDownLatch(1);
  private final CountDownLatch holdEnded = new CountDownLatch(1);
  private final CountDownLatch release = new CountDownLatch(1);
  private final CountDownLatch meeting = new CountDownLatch(50);
  private final Runably client;
  private final String session;

  private interface Step {
    void run() throws Exception;
  }

  record Place(String city) {}

  record Repetition(String text, int times) {}

  record Refund(String order) {}

  static final class Mumble extends RuntimeException {
    private static final long serialVersionUID = 1;

    @Override
    public String getMessage() {
      throw new IllegalStateException();
    }
  }

  private Scenarios(Runably client) {
    this.client = client;
    this.session = client.createSession().join().id();
  }

  public static void main(String[] args) throws Exception {
    var builder = Runably.builder();
    if (args.length == 3 && args[1].startsWith("ws:")) {
      builder.url(args[1], args[2]);
    } else if (args.length > 1) {
      builder.command(Arrays.copyOfRange(args, 1, args.length));
    }
    if (args[0].equals("stubborn") || args[0].equals("impatient")) {
      builder.closeTimeout(Duration.ofMillis(100));
    } else if (args[0].equals("guard")) {
      builder.checkPermission(
          asked ->
              new CheckPermissionResult(Decision.DENY, "No " + asked.call().tool() + " today"));
    } else if (args[0].equals("tour")) {
      builder.askUser(asked -> new AskUserResult("Because of " + asked.question().text()));
    }
    report(
        () -> {
          try (var client = builder.start()) {
            new Scenarios(client).play(args[0]);
          }
        });
  }

  private void play(String verb) throws Exception {
    switch (verb) {
      case "chat", "guard" -> follow(send("Go", MAIN));
      case "read" -> send("Go", MAIN).textStream().forEach(text -> print("piece", text));
      case "tardy" -> {
        var run = send("Go", MAIN);
        run.result().join();
        run.textStream().forEach(text -> print("piece", text));
      }
      case "tour" -> {
        follow(send("Go", MAIN));
        print("compacted", client.compact(new CompactParams(MAIN)).result().join().conversation());
        var input = Map.of("task", "Say {input}", "inputs", List.of("a", "b"));
        var workflow = client.runWorkflow(new RunWorkflowParams(session, "fanout", input));
        workflow.forEach(Scenarios::show);
        print("workflow", workflow.result().join().status());
      }
      case "impatient" -> {
        var run = send("Go", MAIN);
        run.close();
        follow(run);
        print("session", client.createSession().join().id());
      }
      case "answer" -> {
        var waits = client.waits(new WaitsParams(MAIN)).join().waits();
        var answers = waits.stream().map(wait -> new Answer(wait.id(), Verdict.ALLOW)).toList();
        follow(client.resume(ResumeParams.builder(MAIN).answers(answers).build(), tools()));
      }
      case "many" -> {
        var runs = IntStream.range(0, 50).mapToObj(n -> send("Customer " + n + ".", "c" + n));
        int n = 0;
        for (var run : runs.toList()) {
          print("reply", n++, run.textStream().collect(joining()));
        }
      }
      case "leave" -> {
        try (var run = send("Go", MAIN)) {
          run.iterator().next();
          holdBegan.await();
        }
        holdEnded.await();
        print("left");
      }
      case "stubborn" -> {
        client.close();
        pause();
      }
      default -> {
        var run = send("Go", MAIN);
        var following = CompletableFuture.runAsync(() -> follow(run));
        holdBegan.await();
        whileHeld(verb, run);
        following.join();
      }
    }
  }

  private void whileHeld(String verb, Run run) throws Exception {
    switch (verb) {
      case "interrupt" -> client.interrupt(MAIN).join();
      case "cancel" -> {
        run.close();
        holdEnded.await();
      }
      case "steer" -> {
        client.steer(MAIN, "Be brief").join();
        release.countDown();
      }
      case "slow" -> {
        follow(send("Meanwhile", "other"));
        release.countDown();
      }
      case "errors" -> {
        report(send("Go", MAIN)::text);
        report(client.getSession("nowhere")::join);
        var missing = CreateSessionParams.builder().folder("/no/such/folder").build();
        report(client.createSession(missing)::join);
        release.countDown();
      }
      case "killed" -> {
        report(this::watch);
        report(client.listSessions()::join);
        holdEnded.await();
      }
      case "close" -> {
        client.close();
        client.close();
        report(client.listSessions()::join);
        holdEnded.await();
        pause();
      }
      default -> throw new IllegalArgumentException("There is no verb " + verb + ".");
    }
  }

  private void watch() throws Exception {
    for (var item : client.watch(new WatchParams(MAIN))) {
      if (item instanceof Snapshot) {
        pause();
      }
    }
  }

  private Run send(String prompt, String conversation) {
    var params = SendParams.builder(session, prompt).conversation(conversation).build();
    return client.send(params, tools());
  }

  private Tool[] tools() {
    return new Tool[] {
      tool(
              "weather",
              "\"city\": {\"type\": \"string\"}",
              Place.class,
              (place, context) -> {
                context.progress("Looking");
                return "Snow in " + place.city();
              })
          .readOnly(),
      tool(
              "repeat",
              "\"text\": {\"type\": \"string\"}, \"times\": {\"type\": \"integer\"}",
              Repetition.class,
              (asked, context) -> asked.text().repeat(asked.times()))
          .readOnly(),
      tool(
              "refund",
              "\"order\": {\"type\": \"string\"}",
              Refund.class,
              (refund, context) -> {
                print("refunded", refund.order());
                return "Refunded";
              })
          .needingApproval(),
      plain("fail", Scenarios::fail),
      plain("mumble", Scenarios::mumble),
      plain("cut", () -> "a😀".substring(0, 2)),
      plain("meet", this::meet),
      plain("hold", this::hold),
    };
  }

  private static <A> Tool tool(String name, String properties, Class<A> type, Tool.Body<A> body) {
    var schema = "{\"type\": \"object\", \"properties\": {" + properties + "}}";
    return Tool.of(name, name, schema, type, body);
  }

  private static Tool plain(String name, Callable<String> body) {
    return tool(name, "", JsonNode.class, (arguments, context) -> body.call()).readOnly();
  }

  private static String fail() {
    throw new IllegalStateException("The printer is on fire");
  }

  private static String mumble() {
    throw new Mumble();
  }

  private String meet() throws InterruptedException {
    meeting.countDown();
    meeting.await();
    return "Met";
  }

  private String hold() throws InterruptedException {
    holdBegan.countDown();
    try {
      release.await();
      return "Released";
    } catch (InterruptedException e) {
      print("hold", "cancelled");
      throw e;
    } finally {
      holdEnded.countDown();
    }
  }

  private static void show(SessionEvent event) {
    if (event instanceof MessageUpdated e && e.delta() instanceof TextDelta delta) {
      print("delta", delta.text());
    } else if (event instanceof ToolUpdated e && e.update() instanceof ToolProgress progress) {
      print("progress", progress.text());
    } else if (event instanceof ToolEnded e) {
      print("tool", e.tool(), e.result().type(), e.result().text());
    }
  }

  private static void follow(Run run) {
    try {
      run.forEach(Scenarios::show);
      var result = run.result().join();
      print("exit", result.exit());
      result.waits().forEach(wait -> print("wait", wait.tool()));
      print("text", run.text());
    } catch (CancellationException e) {
      print("cancelled");
    } catch (RunablyException e) {
      print("error", e.kind(), e.getMessage());
    }
  }

  private static void report(Step step) throws Exception {
    try {
      step.run();
    } catch (RunablyException | CompletionException thrown) {
      var cause = thrown instanceof CompletionException ? thrown.getCause() : thrown;
      if (!(cause instanceof RunablyException e)) {
        throw thrown;
      }
      print("error", e.kind(), e.getMessage());
    }
  }

  private static void pause() throws Exception {
    print("pause");
    System.in.read();
  }

  private static void print(Object... words) {
    OUT.println(Arrays.stream(words).map(String::valueOf).collect(joining(" ")).replace('\n', ' '));
  }
}
