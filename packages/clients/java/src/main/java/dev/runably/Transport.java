package dev.runably;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** Carries lines to a server and back. */
abstract class Transport {
  final CompletableFuture<Void> ended = new CompletableFuture<>();
  private final Duration closeTimeout;

  Transport(Duration closeTimeout) {
    this.closeTimeout = closeTimeout;
  }

  /** Gives out each line, and then how the server ended. */
  abstract void listen(Consumer<byte[]> onLine, Consumer<String> onEnd);

  /** It never blocks. Once the server has ended it drops lines. */
  abstract void write(byte[] line);

  /** Tells the server to interrupt this client's runs and let go. */
  abstract void stop();

  /** The end of what the server has written to its standard error. */
  String stderr() {
    return "";
  }

  /** Does something brief once the server has had its time to stop. */
  final void afterTimeout(Runnable action) {
    CompletableFuture.delayedExecutor(closeTimeout.toMillis(), MILLISECONDS, Runnable::run)
        .execute(action);
  }

  final void join() {
    ended.join();
  }
}
