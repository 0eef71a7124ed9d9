package dev.runably;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.Map;

/** Unread events. At the limit deltas are merged, and then the oldest give way to a Lagged. */
final class Backlog {
  private static final int LIMIT = 4096;

  private final Map<String, Long> missed = new LinkedHashMap<>();
  private Deque<JsonNode> items = new ArrayDeque<>();
  private boolean ended;

  synchronized void add(JsonNode item) {
    if (items.size() >= LIMIT) {
      makeRoom();
    }
    items.add(item);
    notifyAll();
  }

  synchronized void end() {
    ended = true;
    notifyAll();
  }

  /** The next item, or null after the last. */
  synchronized JsonNode take() throws InterruptedException {
    if (Thread.interrupted()) {
      throw new InterruptedException();
    }
    while (items.isEmpty() && !ended) {
      wait();
    }
    if (missed.isEmpty()) {
      return items.poll();
    }
    var conversation = missed.keySet().iterator().next();
    var lagged = Json.MAPPER.createObjectNode().put("type", "lagged");
    return lagged.put("conversation", conversation).put("missed", missed.remove(conversation));
  }

  private void makeRoom() {
    var merged = new ArrayDeque<JsonNode>();
    while (!items.isEmpty()) {
      var first = items.remove();
      merged.add(first);
      var of = pieceOf(first);
      if (of != null && piece(first) instanceof ObjectNode piece) {
        var text = new StringBuilder(piece.path("text").asText());
        while (!items.isEmpty() && of.equals(pieceOf(items.element()))) {
          text.append(piece(items.remove()).path("text").asText());
        }
        piece.put("text", text.toString());
      }
    }
    while (merged.size() > LIMIT / 2) { // Half, so that this is rarely needed.
      missed.merge(merged.remove().path("conversation").asText(), 1L, Long::sum);
    }
    items = merged;
  }

  /** Equal for pieces of the same text, and null for any other event. */
  private static String pieceOf(JsonNode item) {
    var kind = piece(item).path("type").asText();
    return switch (item.path("type").asText()) {
      case "message_updated" -> item.path("message").asText() + kind;
      case "tool_updated" -> kind.equals("tool_call_chunk") ? item.path("part").asText() : null;
      default -> null;
    };
  }

  private static JsonNode piece(JsonNode item) {
    return item.path(item.has("delta") ? "delta" : "update");
  }
}
