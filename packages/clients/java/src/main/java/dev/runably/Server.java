package dev.runably;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.runably.protocol.RpcErrorKind;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.function.Consumer;

/** The child process: lines in, lines out, and how it ended. */
final class Server extends Transport {
  private static final int STDERR_KEPT = 4000;
  private static final int PIPE_GRACE_MILLIS = 1000;

  private final Process process;
  private final CountDownLatch openPipes = new CountDownLatch(2);
  private volatile String stderr = "";

  /** A full pipe blocks this thread, and no caller. Once the server has ended it drops lines. */
  private final ExecutorService writer =
      new ThreadPoolExecutor(
          1,
          1,
          0,
          MILLISECONDS,
          new LinkedBlockingQueue<>(),
          daemons("writer"),
          new ThreadPoolExecutor.DiscardPolicy());

  private interface PipeWork {
    void run() throws IOException;
  }

  Server(List<String> command, ProcessBuilder setting, Duration closeTimeout) {
    super(closeTimeout);
    try {
      var path = setting.environment().getOrDefault("PATH", System.getenv("PATH"));
      var located = new ArrayList<>(command);
      located.set(0, locate(command.get(0), path == null ? "" : path));
      process = setting.command(located).start();
    } catch (IOException e) {
      var advice = ". Install runably-cli so that `runably` is on PATH, or give a command.";
      throw new ServerException(RpcErrorKind.SERVER_MISSING, e.getMessage() + advice, e);
    }
  }

  static ThreadFactory daemons(String name) {
    return work -> {
      var thread = new Thread(work, "runably-" + name);
      thread.setDaemon(true);
      return thread;
    };
  }

  @Override
  void listen(Consumer<byte[]> onLine, Consumer<String> onExit) {
    daemons("reader").newThread(quietly(() -> readLines(onLine))).start();
    daemons("stderr").newThread(quietly(this::readStderr)).start();
    daemons("exit").newThread(() -> awaitExit(onExit)).start();
  }

  @Override
  void write(byte[] line) {
    var input = process.getOutputStream();
    writer.execute(
        quietly(
            () -> {
              input.write(line);
              input.write('\n');
              input.flush();
            }));
  }

  @Override
  String stderr() {
    return stderr.strip();
  }

  /** The end of its input tells the server to interrupt its runs and exit. */
  @Override
  void stop() {
    writer.execute(quietly(process.getOutputStream()::close));
    // Process.destroyForcibly would also close the input, and so wait for a blocked writer.
    afterTimeout(process.toHandle()::destroyForcibly);
  }

  /** ProcessBuilder may look in the current folder too, which may be a stranger's checkout. */
  private static String locate(String program, String path) throws IOException {
    if (!new File(program).getName().equals(program)) {
      return program;
    }
    var name = File.separatorChar == '\\' && !program.contains(".") ? program + ".exe" : program;
    for (var folder : path.split(File.pathSeparator, -1)) {
      var file = new File(folder, name);
      if (new File(folder).isAbsolute() && file.isFile() && file.canExecute()) {
        return file.getPath();
      }
    }
    throw new IOException("Cannot run program \"" + program + "\": it is not on PATH");
  }

  /** Unlike readLine, this splits at line feeds alone, and drops a line that was cut short. */
  private void readLines(Consumer<byte[]> onLine) throws IOException {
    try (var output = process.getInputStream()) {
      var line = new ByteArrayOutputStream();
      var chunk = new byte[65_536];
      for (int length = output.read(chunk); length >= 0; length = output.read(chunk)) {
        int start = 0;
        for (int end = 0; end < length; end++) {
          if (chunk[end] == '\n') {
            line.write(chunk, start, end - start);
            onLine.accept(line.toByteArray());
            line = new ByteArrayOutputStream();
            start = end + 1;
          }
        }
        line.write(chunk, start, length - start);
      }
    } finally {
      openPipes.countDown();
      stop(); // No response can come any more.
    }
  }

  private void readStderr() throws IOException {
    try (var errors = process.errorReader(UTF_8)) {
      var chunk = new char[STDERR_KEPT];
      var kept = new StringBuilder();
      for (int length = errors.read(chunk); length >= 0; length = errors.read(chunk)) {
        kept.append(chunk, 0, length).delete(0, Math.max(0, kept.length() - STDERR_KEPT));
        stderr = kept.toString();
      }
    } finally {
      openPipes.countDown();
    }
  }

  private void awaitExit(Consumer<String> onExit) {
    int status = -1;
    try {
      status = process.waitFor();
      // A process that the server left behind may hold the pipes open for ever.
      openPipes.await(PIPE_GRACE_MILLIS, MILLISECONDS);
    } catch (InterruptedException e) {
      process.toHandle().destroyForcibly();
    }
    writer.shutdownNow();
    onExit.accept("status " + status);
    ended.complete(null);
  }

  private static Runnable quietly(PipeWork work) {
    return () -> {
      try {
        work.run();
      } catch (IOException e) {
        // A broken pipe means an exit, which says more.
      }
    };
  }
}
