package dev.runably;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.runably.protocol.RpcErrorKind;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.WebSocket;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.function.Consumer;

/** A server that is already running, on its WebSocket: one message to a frame. */
final class Socket extends Transport {
  private final WebSocket socket;
  private final CompletableFuture<String> closed = new CompletableFuture<>();
  private volatile Consumer<byte[]> onLine;

  /** The last send. A WebSocket takes one at a time. */
  private CompletableFuture<WebSocket> sending;

  Socket(URI url, String token, Duration startTimeout, Duration closeTimeout) {
    super(closeTimeout);
    sending =
        HttpClient.newHttpClient()
            .newWebSocketBuilder()
            .header("Authorization", "Bearer " + token)
            .connectTimeout(startTimeout)
            .buildAsync(url, new Reader());
    try {
      socket = sending.join();
    } catch (CompletionException e) {
      var advice =
          "Check that `runably serve --http` listens there, and that the token is its own.";
      var problem = "Cannot connect to %s (%s). %s".formatted(url, e.getCause(), advice);
      throw new ServerException(RpcErrorKind.SERVER_MISSING, problem, e.getCause());
    }
  }

  @Override
  void listen(Consumer<byte[]> onLine, Consumer<String> onEnd) {
    this.onLine = onLine;
    var unused =
        closed.thenAccept(
            how -> {
              socket.abort();
              onEnd.accept(how);
              ended.complete(null);
            });
    socket.request(Long.MAX_VALUE);
  }

  @Override
  synchronized void write(byte[] line) {
    sending = sending.thenCompose(open -> open.sendText(new String(line, UTF_8), true));
  }

  @Override
  synchronized void stop() {
    sending = sending.thenCompose(open -> open.sendClose(WebSocket.NORMAL_CLOSURE, ""));
    afterTimeout(() -> closed.complete("silence"));
  }

  private final class Reader implements WebSocket.Listener {
    private StringBuilder line = new StringBuilder();

    @Override
    public void onOpen(WebSocket open) {
      // Nothing is read until someone listens.
    }

    @Override
    public CompletionStage<?> onText(WebSocket open, CharSequence piece, boolean last) {
      line.append(piece);
      if (last) {
        onLine.accept(line.toString().getBytes(UTF_8));
        line = new StringBuilder();
      }
      return null;
    }

    @Override
    public CompletionStage<?> onClose(WebSocket open, int code, String reason) {
      closed.complete("the close code " + code);
      return null;
    }

    @Override
    public void onError(WebSocket open, Throwable error) {
      closed.complete("a broken connection (" + error + ")");
    }
  }
}
