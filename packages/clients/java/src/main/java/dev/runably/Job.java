package dev.runably;

import java.util.concurrent.Callable;

/**
 * Work for the server, which an interrupt cancels. Unlike a cancelled Future, it keeps the result
 * of work that finishes anyway.
 */
final class Job {
  private Thread thread;
  private boolean cancelled;

  Object run(Callable<?> work) throws Exception {
    begin();
    try {
      return work.call();
    } finally {
      end();
    }
  }

  synchronized void cancel() {
    cancelled = true;
    if (thread != null) {
      thread.interrupt();
    }
  }

  private synchronized void begin() throws InterruptedException {
    if (cancelled) {
      throw new InterruptedException("The call was cancelled before it began.");
    }
    thread = Thread.currentThread();
  }

  private synchronized void end() {
    thread = null;
  }
}
