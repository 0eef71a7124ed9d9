package dev.runably;

import com.fasterxml.jackson.databind.JsonNode;
import dev.runably.protocol.RpcErrorKind;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/** A request in progress: the items that the server sends for it, and then its response. */
final class Request<R> {
  final List<Tool> tools;

  /** The user's future. Whatever is chained to it runs on a worker, never on the reader. */
  final CompletableFuture<R> result = new CompletableFuture<>();

  private final Class<R> type;
  private final Executor workers;
  private final Runnable sendCancel;
  private final Backlog items = new Backlog();
  private final CountDownLatch unanswered = new CountDownLatch(1);
  private volatile boolean cancelled;

  Request(Class<R> type, List<Tool> tools, Executor workers, Runnable sendCancel) {
    this.type = type;
    this.tools = tools;
    this.workers = workers;
    this.sendCancel = sendCancel;
    // The user may end the future first, with cancel or orTimeout.
    var unused = result.whenComplete((value, error) -> cancel());
  }

  void add(JsonNode item) {
    items.add(item);
  }

  void succeed(JsonNode value) {
    settle(() -> Json.decode(value, type));
  }

  void fail(RuntimeException error) {
    boolean asked =
        cancelled && error instanceof RunablyException e && e.kind().equals(RpcErrorKind.CANCELLED);
    settle(
        () -> {
          throw asked ? new CancellationException("The call was cancelled.") : error;
        });
  }

  void cancel() {
    if (unanswered.getCount() > 0) {
      cancelled = true;
      sendCancel.run();
    }
  }

  /** The next item, or null after the last. */
  JsonNode take() {
    try {
      return items.take();
    } catch (InterruptedException e) {
      throw interrupted();
    }
  }

  /** The result. Unlike join, this heeds an interrupt and throws the failure itself. */
  R await() {
    try {
      return result.get();
    } catch (ExecutionException e) {
      throw e.getCause() instanceof RuntimeException own
          ? own
          : new CompletionException(e.getCause());
    } catch (InterruptedException e) {
      throw interrupted();
    }
  }

  void awaitResponse() {
    try {
      unanswered.await();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  boolean isAnsweredWithin(Duration timeout) {
    try {
      return unanswered.await(timeout.toMillis(), TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      throw interrupted();
    }
  }

  private void settle(Supplier<R> outcome) {
    unanswered.countDown();
    items.end();
    workers.execute(
        () -> {
          try {
            result.complete(outcome.get());
          } catch (RuntimeException | Error e) {
            result.completeExceptionally(e);
          }
        });
  }

  private CancellationException interrupted() {
    cancel();
    Thread.currentThread().interrupt();
    return new CancellationException("The thread was interrupted, so the call was cancelled.");
  }
}
