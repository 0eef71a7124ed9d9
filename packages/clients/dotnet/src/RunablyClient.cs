using System.Runtime.CompilerServices;

namespace Runably;

/// <summary>The runtime, in a child process or at a URL. Share one: any thread may call it at any time.</summary>
public sealed partial class RunablyClient : IAsyncDisposable
{
    private readonly Connection _connection;
    private readonly IReadOnlyList<Tool> _tools;

    private RunablyClient(Transport server, RunablyOptions options)
    {
        var callbacks = options.Handlers.Given().ToDictionary(each => each.Name.Value, each => each.Serve);
        callbacks["call_tool"] = Wire.Serve<CallToolParams, CallToolResult>(CallToolAsync);
        _tools = [.. options.Tools];
        _connection = new(server, callbacks);
    }

    /// <summary>Starts or connects to the server, and checks that it speaks this version of the protocol.</summary>
    public static async Task<RunablyClient> StartAsync(
        RunablyOptions? options = null, CancellationToken cancellationToken = default)
    {
        cancellationToken.ThrowIfCancellationRequested();
        options ??= new();
        var server = options.Url is { } url
            ? await ServerSocket.ConnectAsync(url, options, cancellationToken).ConfigureAwait(false)
            : ServerProcess.Start(options);
        var client = new RunablyClient(server, options);
        try
        {
            await client.InitializeAsync(options).WaitAsync(cancellationToken).ConfigureAwait(false);
            return client;
        }
        catch
        {
            await client.DisposeAsync().ConfigureAwait(false);
            throw;
        }
    }

    /// <summary>Runs an agent on a prompt, to the run's next exit.</summary>
    public Run Send(SendParams request, CancellationToken cancellationToken = default) =>
        new(Begin<RunResult>("send", request, [.. request.Tools]), cancellationToken);

    /// <summary>Answers waits, or carries on after a crash or an interrupt. Pass the tools again.</summary>
    public Run Resume(ResumeParams request, CancellationToken cancellationToken = default) =>
        new(Begin<RunResult>("resume", request, [.. request.Tools]), cancellationToken);

    /// <summary>Summarises a conversation now.</summary>
    public Run Compact(CompactParams request, CancellationToken cancellationToken = default) =>
        new(Begin<RunResult>("compact", request), cancellationToken);

    /// <summary>Runs a workflow or, with the id of an earlier run, carries that on.</summary>
    public Operation<WorkflowResult> RunWorkflow(RunWorkflowParams request, CancellationToken cancellationToken = default) =>
        new(Begin<WorkflowResult>("run_workflow", request), cancellationToken);

    /// <summary>A <see cref="Snapshot"/> of what is stored and then each event, whichever process drives.</summary>
    public async IAsyncEnumerable<ISessionEvent> WatchAsync(
        WatchParams request, [EnumeratorCancellation] CancellationToken cancellationToken = default)
    {
        var watch = new Operation<Done>(Begin<Done>("watch", request), cancellationToken);
        await foreach (var item in watch.ConfigureAwait(false))
        {
            yield return item;
        }
    }

    /// <summary>Interrupts every run, and waits until the server has ended.</summary>
    public ValueTask DisposeAsync() => _connection.DisposeAsync();

    private async Task InitializeAsync(RunablyOptions options)
    {
        var request = new InitializeParams
        {
            ProtocolVersion = ProtocolVersion,
            Handles = [.. options.Handlers.Given().Select(each => each.Name)],
            Tools = _tools,
            Scenario = options.Scenario,
        };
        var server = await _connection.RequestAsync<InitializeResult>("initialize", request, null, default).ConfigureAwait(false);
        if (server.ProtocolVersion != ProtocolVersion)
        {
            throw new RunablyException(
                RpcErrorKind.UnsupportedVersion,
                $"The server speaks protocol {server.ProtocolVersion}, not {ProtocolVersion}. "
                + "Install the same release of this package and of runably-cli.");
        }

        _connection.MaxMessageBytes = server.MaxMessageBytes;
    }

    private Begin<T> Begin<T>(string method, object request, params Tool[] tools) =>
        (events, token) => _connection.RequestAsync<T>(method, request, new(events, tools), token);

    private Task<CallToolResult> CallToolAsync(CallToolParams request, CancellationToken token)
    {
        var offered = _connection.ListenerOf(request.Call.Request)?.Tools ?? [];
        var tool = offered.Concat(_tools).FirstOrDefault(each => each.Name == request.Call.Tool)
            ?? throw new KeyNotFoundException($"The client has no tool {request.Call.Tool}.");
        return tool.CallAsync(new(request, _connection), token);
    }
}

// A watch gives out snapshots among its events.
public sealed partial record Snapshot : ISessionEvent;
