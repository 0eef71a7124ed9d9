using System.Reflection;
using System.Text.Json;

namespace Runably;

public sealed partial record Tool
{
    private readonly Delegate _function;

    private Tool(Delegate function) => _function = function;

    /// <summary>
    /// Makes a tool of a function, which may be async. Its parameters give the schema, but for a
    /// <see cref="ToolContext"/> or a <see cref="CancellationToken"/>. The model reads what it returns
    /// or throws: a string or a <see cref="CallToolResult"/> as it is, and any other value as JSON.
    /// </summary>
    public static Tool Create(string name, string description, Delegate function) => new(function)
    {
        Name = name,
        Description = description,
        Parameters = Schema.For([.. ParametersOf(function).Where(IsFromModel)]),
    };

    internal async Task<CallToolResult> CallAsync(ToolContext context, CancellationToken token)
    {
        object?[] arguments = [.. ParametersOf(_function).Select(each => Bind(each, context, token))];
        var invoke = InvokerOf(_function);
        var returned = invoke.Invoke(_function, BindingFlags.DoNotWrapExceptions, null, arguments, null);
        if (returned?.GetType().GetMethod(nameof(ValueTask.AsTask), []) is { } asTask)
        {
            returned = asTask.Invoke(returned, null);
        }

        if (returned is Task task)
        {
            await task.ConfigureAwait(false);
            returned = task.GetType().GetProperty(nameof(Task<>.Result))?.GetValue(task);
        }

        // The task of an async function with no result has one of a private type all the same.
        var isVoid = invoke.ReturnType == typeof(Task) || invoke.ReturnType == typeof(ValueTask);
        return (isVoid ? null : returned) switch
        {
            null => new() { Text = "" },
            string text => new() { Text = text },
            CallToolResult result => result,
            var value => new() { Text = Wire.AfterTheCall(() => JsonSerializer.Serialize(value, Schema.Options)) },
        };
    }

    private static MethodInfo InvokerOf(Delegate function) => function.GetType().GetMethod(nameof(Action.Invoke))!;

    /// <summary>The method has the names. If it is an extension, its first parameter is bound already.</summary>
    private static IEnumerable<ParameterInfo> ParametersOf(Delegate function) =>
        function.Method.GetParameters().TakeLast(InvokerOf(function).GetParameters().Length);

    private static bool IsFromModel(ParameterInfo parameter) =>
        parameter.ParameterType != typeof(ToolContext) && parameter.ParameterType != typeof(CancellationToken);

    private static object? Bind(ParameterInfo parameter, ToolContext context, CancellationToken token) => parameter switch
    {
        _ when parameter.ParameterType == typeof(ToolContext) => context,
        _ when parameter.ParameterType == typeof(CancellationToken) => token,
        _ when context.Arguments.TryGetProperty(parameter.Name!, out var json) =>
            json.Deserialize(parameter.ParameterType, Schema.Options),
        // Reflection gives the default of a nullable enum as a number.
        { HasDefaultValue: true, DefaultValue: { } number } when Nullable.GetUnderlyingType(parameter.ParameterType) is { IsEnum: true } type =>
            Enum.ToObject(type, number),
        { HasDefaultValue: true } => parameter.DefaultValue,
        _ => throw new ArgumentException($"The argument {parameter.Name} is missing."),
    };
}

/// <summary>The call that a tool is serving.</summary>
public sealed class ToolContext
{
    private readonly CallToolParams _request;
    private readonly Connection _connection;

    internal ToolContext(CallToolParams request, Connection connection) => (_request, _connection) = (request, connection);

    /// <summary>Its session, conversation and run.</summary>
    public CallRef Call => _request.Call;

    /// <summary>What the model passed, which the server has checked against the tool's schema.</summary>
    public JsonElement Arguments => _request.Arguments;

    /// <summary>The same on every attempt at this call. Pass it to a service that can drop repeats.</summary>
    public string IdempotencyKey => _request.IdempotencyKey;

    /// <summary>Says how the call is going, in a <see cref="ToolUpdated"/> event.</summary>
    public void Report(string text, ToolData? data = null) =>
        _connection.Notify("progress", new ProgressParams { Part = Call.Part, Text = text, Data = data });
}
