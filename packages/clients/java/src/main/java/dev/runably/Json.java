package dev.runably;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.runably.protocol.RpcErrorKind;
import java.util.Map;

/** The protocol's free-form objects, such as schemas, are maps. This reads one from text. */
public final class Json {
  // The server's lines have no limit, and Jackson by default refuses a string of 20 MB.
  private static final StreamReadConstraints ANY_LENGTH =
      StreamReadConstraints.builder()
          .maxStringLength(Integer.MAX_VALUE)
          .maxNameLength(Integer.MAX_VALUE)
          .maxNumberLength(Integer.MAX_VALUE)
          .build();

  static final ObjectMapper MAPPER =
      new ObjectMapper(JsonFactory.builder().streamReadConstraints(ANY_LENGTH).build())
          .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
          .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);

  private Json() {}

  /**
   * Reads a JSON object.
   *
   * @throws IllegalArgumentException if the text is not one
   */
  public static Map<String, Object> object(String json) {
    try {
      return MAPPER.readValue(json, new TypeReference<>() {});
    } catch (JsonProcessingException e) {
      throw new IllegalArgumentException("The text is not a JSON object: " + e.getMessage(), e);
    }
  }

  /** Reads what the server has sent. */
  static <T> T decode(JsonNode json, Class<T> type) {
    try {
      return MAPPER.treeToValue(json, type);
    } catch (JsonProcessingException e) {
      var problem = "The server's %s cannot be read: %s";
      throw new RunablyException(
          RpcErrorKind.INTERNAL, problem.formatted(type.getSimpleName(), e.getMessage()), e);
    }
  }
}
