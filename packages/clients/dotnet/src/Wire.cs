using System.Text.Encodings.Web;
using System.Text.Json;
using System.Text.Json.Serialization;
using System.Text.Json.Serialization.Metadata;

namespace Runably;

/// <summary>Serves one method of the client's. The token says that the result is no longer wanted.</summary>
internal delegate Task<object?> Callback(JsonElement parameters, CancellationToken cancellationToken);

/// <summary>JSON as the protocol has it, and what the generated types need.</summary>
internal static class Wire
{
    private static readonly JsonSerializerOptions Options = new()
    {
        TypeInfoResolver = new DefaultJsonTypeInfoResolver(),
        PropertyNamingPolicy = JsonNamingPolicy.SnakeCaseLower,
        Encoder = JavaScriptEncoder.UnsafeRelaxedJsonEscaping, // It is unsafe in HTML alone.
        RespectNullableAnnotations = true,
        MaxDepth = 10_000, // A model chooses how deep its arguments go.
    };

    public static byte[] Write(object message) => JsonSerializer.SerializeToUtf8Bytes(message, Options);

    public static T Read<T>(string json) => JsonSerializer.Deserialize<T>(json, Options) ?? throw new JsonException();

    public static T Read<T>(JsonElement json) => json.Deserialize<T>(Options) ?? throw new JsonException();

    /// <summary>A member of an object, or the empty string if it has no such string.</summary>
    public static string StringOf(JsonElement json, string name) =>
        json.TryGetProperty(name, out var value) && value.ValueKind is JsonValueKind.String ? value.GetString()! : "";

    public static Callback Serve<TParams, TResult>(Func<TParams, CancellationToken, Task<TResult>> handler) =>
        async (json, token) => await handler(Read<TParams>(json), token).ConfigureAwait(false);

    /// <summary>Encodes a result. The model must not take a failure here for a call that had no effect.</summary>
    public static T AfterTheCall<T>(Func<T> encode)
    {
        try
        {
            return encode();
        }
        catch (Exception error)
        {
            throw new JsonException($"The call ran to its end, but its result cannot be sent. {error.Message}", error);
        }
    }
}

/// <summary>A member of a union that this client does not know. It is written back as it came.</summary>
internal interface IUnknown
{
    JsonElement Json { get; }
}

internal abstract class UnionConverter<T>(Func<JsonElement, T> choose) : JsonConverter<T>
    where T : class
{
    public override T Read(ref Utf8JsonReader reader, Type typeToConvert, JsonSerializerOptions options) =>
        choose(JsonElement.ParseValue(ref reader));

    public override void Write(Utf8JsonWriter writer, T value, JsonSerializerOptions options) =>
        JsonSerializer.Serialize<object>(writer, value is IUnknown unknown ? unknown.Json : value, options);
}

internal abstract class EnumConverter<T>(Func<string, T> wrap) : JsonConverter<T>
    where T : struct
{
    public override T Read(ref Utf8JsonReader reader, Type typeToConvert, JsonSerializerOptions options) =>
        wrap(reader.GetString() ?? throw new JsonException());

    public override void Write(Utf8JsonWriter writer, T value, JsonSerializerOptions options) =>
        writer.WriteStringValue(value.ToString());
}
