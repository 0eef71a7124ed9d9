using System.ComponentModel;
using System.Reflection;
using System.Text.Encodings.Web;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Text.Json.Schema;
using System.Text.Json.Serialization;
using System.Text.Json.Serialization.Metadata;

namespace Runably;

/// <summary>Your own types, as a model sees them: names in camel case, and enums as strings.</summary>
public static class Schema
{
    internal static readonly JsonSerializerOptions Options = new()
    {
        TypeInfoResolver = new DefaultJsonTypeInfoResolver(),
        PropertyNamingPolicy = JsonNamingPolicy.CamelCase,
        Encoder = JavaScriptEncoder.UnsafeRelaxedJsonEscaping,
        Converters = { new JsonStringEnumConverter() },
        IncludeFields = true, // Or a tuple would be empty.
        RespectRequiredConstructorParameters = true,
    };

    /// <summary>The JSON Schema of a type, with the text of each <see cref="DescriptionAttribute"/>.</summary>
    public static JsonElement For<T>() => JsonSerializer.SerializeToElement(Export(typeof(T), "#"), Options);

    internal static JsonElement For(IReadOnlyList<ParameterInfo> parameters)
    {
        var properties = parameters.ToDictionary(
            each => each.Name!,
            each => Describe(Export(each.ParameterType, $"#/properties/{each.Name}"), each));
        var required = parameters.Where(each => !each.HasDefaultValue).Select(each => each.Name);
        return JsonSerializer.SerializeToElement(new { type = "object", properties, required }, Options);
    }

    /// <summary>The schema for a place in a larger one, where its references to its own parts must lead.</summary>
    private static JsonNode Export(Type type, string place) => Options.GetJsonSchemaAsNode(type, new()
    {
        TreatNullObliviousAsNonNullable = true,
        TransformSchemaNode = (context, node) =>
        {
            var schema = node as JsonObject ?? []; // The schema of any value is `true`.
            if ((string?)schema["$ref"] is ['#', .. var path])
            {
                schema["$ref"] = place + path;
            }

            var property = context.PropertyInfo;
            return Describe(schema, property?.AttributeProvider, property?.AssociatedParameter?.AttributeProvider);
        },
    });

    private static JsonNode Describe(JsonNode schema, params ICustomAttributeProvider?[] sources)
    {
        var attributes = sources.SelectMany(each => each?.GetCustomAttributes(inherit: true) ?? []);
        if (attributes.OfType<DescriptionAttribute>().FirstOrDefault() is { } found)
        {
            schema["description"] = found.Description;
        }

        return schema;
    }
}
