namespace Runably;

/// <summary>A call was refused, or the server is gone. What a model or a tool did is in the run's result.</summary>
public class RunablyException(RpcErrorKind kind, string message, Exception? innerException = null)
    : Exception(message, innerException)
{
    /// <summary>Why. A newer server may send a kind that has no name here.</summary>
    public RpcErrorKind Kind { get; } = kind;
}

/// <summary>The server's command cannot be started, or its URL not reached.</summary>
public sealed class ServerMissingException : RunablyException
{
    private const string Install = "Install runably-cli so that `runably` is on PATH, or set the option Command.";
    private const string Check = "Check that `runably serve --http` listens there, and that the token is its own.";

    /// <summary>For a command.</summary>
    public ServerMissingException(string program, string reason, Exception? innerException = null)
        : base(RpcErrorKind.ServerMissing, $"Cannot start \"{program}\": {reason}. {Install}", innerException)
    {
    }

    internal ServerMissingException(Uri url, Exception cause)
        : base(RpcErrorKind.ServerMissing, $"Cannot connect to {url} ({cause.Message}). {Check}", cause)
    {
    }
}

/// <summary>The server has ended. Every pending and later call gets this.</summary>
public sealed class ServerFailedException(string message, int exitCode, string standardError)
    : RunablyException(
        RpcErrorKind.ServerFailed,
        standardError is "" ? message : $"{message}\nIts standard error ends:\n{standardError}")
{
    /// <summary>The status with which it ended, or its WebSocket's close code.</summary>
    public int ExitCode { get; } = exitCode;

    /// <summary>The end of what it wrote to its standard error.</summary>
    public string StandardError { get; } = standardError;
}

/// <summary>The answer of a run that did not complete was read.</summary>
public sealed class RunIncompleteException(RunResult result)
    : RunablyException(RpcErrorKind.RunIncomplete, Describe(result))
{
    /// <summary>How the run ended, and what it waits for.</summary>
    public RunResult Result { get; } = result;

    private static string Describe(RunResult result)
    {
        var cause = result.Error is { } error ? $" ({error.Kind}: {error.Message})" : "";
        var next = result.Exit == ExitReason.Blocked ? "Show its Refusal"
            : result.Waits is [] ? "Resume carries on" : "Answer its waits with Resume";
        return $"The run has no answer: it ended with \"{result.Exit}\"{cause}. {next}.";
    }
}

public readonly partial record struct RpcErrorKind
{
    /// <summary>The kind of a <see cref="ServerMissingException"/>.</summary>
    public static RpcErrorKind ServerMissing => new("server_missing");

    /// <summary>The kind of a <see cref="ServerFailedException"/>.</summary>
    public static RpcErrorKind ServerFailed => new("server_failed");

    /// <summary>The kind of a <see cref="RunIncompleteException"/>.</summary>
    public static RpcErrorKind RunIncomplete => new("run_incomplete");

    /// <summary>The client was disposed of before the call had its response.</summary>
    public static RpcErrorKind Closed => new("closed");
}
