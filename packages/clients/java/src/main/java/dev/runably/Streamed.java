package dev.runably;

import com.fasterxml.jackson.databind.JsonNode;
import dev.runably.protocol.SessionEvent;
import dev.runably.protocol.Snapshot;
import dev.runably.protocol.WatchItem;
import java.util.Iterator;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/**
 * A request that has begun, and sends items before its result. Up to 4,096 wait to be read, and
 * each is read once. Reading blocks, and after the last item throws if the request failed.
 *
 * @param <E> an item
 * @param <R> the result
 */
public sealed class Streamed<E, R> implements Iterable<E>, AutoCloseable permits Run {
  final Request<R> request;
  private final Function<JsonNode, E> decode;

  Streamed(Request<R> request, Function<JsonNode, E> decode) {
    this.request = request;
    this.decode = decode;
  }

  /** It completes whether or not the items are read. Cancelling it cancels the request. */
  public CompletableFuture<R> result() {
    return request.result;
  }

  @Override
  public Iterator<E> iterator() {
    return Spliterators.iterator(spliterator());
  }

  @Override
  public Spliterator<E> spliterator() {
    return spliterator(request::await);
  }

  private Spliterator<E> spliterator(Runnable atEnd) {
    return new Spliterators.AbstractSpliterator<>(Long.MAX_VALUE, Spliterator.ORDERED) {
      @Override
      public boolean tryAdvance(Consumer<? super E> action) {
        var json = request.take();
        if (json == null) {
          atEnd.run();
          return false;
        }
        action.accept(decode.apply(json));
        return true;
      }
    };
  }

  /** The items. Closing the stream closes this. */
  public Stream<E> stream() {
    return stream(request::await);
  }

  /** After the last item, {@code atEnd} throws if something went wrong. */
  Stream<E> stream(Runnable atEnd) {
    return StreamSupport.stream(spliterator(atEnd), false).onClose(this::close);
  }

  /**
   * Cancels the request if it is still in progress, and waits until it has stopped. Its result is
   * then a {@code CancellationException}. Any thread may call this.
   */
  @Override
  public void close() {
    request.cancel();
    request.awaitResponse();
  }

  static SessionEvent event(JsonNode json) {
    return Json.decode(json, SessionEvent.class);
  }

  static WatchItem watchItem(JsonNode json) {
    boolean isSnapshot = json.path("type").asText().equals("snapshot");
    return isSnapshot ? Json.decode(json, Snapshot.class) : event(json);
  }
}
