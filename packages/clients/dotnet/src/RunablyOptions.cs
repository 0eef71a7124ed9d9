using System.Collections.ObjectModel;
using System.Text.Json;

namespace Runably;

/// <summary>How to start the server, and what lives in this process.</summary>
public sealed record RunablyOptions
{
    /// <summary>The server's whole command. No shell reads it.</summary>
    public IReadOnlyList<string> Command
    {
        get;
        init => field = value is [_, ..] ? value : throw new ArgumentException("It is empty.", nameof(Command));
    } = ["runably", "serve"];

    /// <summary>That of a running server, as in <c>ws://127.0.0.1:8000/rpc</c>. With it, none is started.</summary>
    public Uri? Url { get; init; }

    /// <summary>That server's token.</summary>
    public string Token { get; init; } = "";

    /// <summary>The server's folder. By default, this process's.</summary>
    public string? WorkingDirectory { get; init; }

    /// <summary>Added to this process's environment. Null takes a variable away.</summary>
    public IReadOnlyDictionary<string, string?> Environment { get; init; } = ReadOnlyDictionary<string, string?>.Empty;

    /// <summary>How long the server has to stop a cancelled call before the call gives up on it, and to exit before it is killed.</summary>
    public TimeSpan CloseTimeout
    {
        get;
        init => field = value.TotalDays is >= 0 and <= 1
            ? value
            : throw new ArgumentOutOfRangeException(nameof(CloseTimeout), value, "It must be from zero to one day.");
    } = TimeSpan.FromSeconds(10);

    /// <summary>Tools for every run, those of workflows too.</summary>
    public IReadOnlyList<Tool> Tools { get; init; } = [];

    /// <summary>Hooks, permission decisions and questions for a person.</summary>
    public Handlers Handlers { get; init; } = new();

    /// <summary>A script for the <c>test</c> provider, which then takes the place of the default model.</summary>
    public JsonElement? Scenario { get; init; }
}
