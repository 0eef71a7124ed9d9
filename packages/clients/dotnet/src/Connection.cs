using System.Collections.Concurrent;
using System.Diagnostics;
using System.Text.Json;

namespace Runably;

/// <summary>What the server's messages about one request need.</summary>
internal sealed record Listener(Backlog Events, IReadOnlyList<Tool> Tools);

/// <summary>
/// JSON-RPC in both directions. Every request ends, whatever becomes of the server. The reader runs
/// none of the application's code: continuations, callbacks and their cancellation go to other threads.
/// </summary>
internal sealed class Connection : IAsyncDisposable
{
    private const int MethodNotFound = -32601, CallFailed = -32000;

    private readonly Transport _server;
    private readonly IReadOnlyDictionary<string, Callback> _callbacks;
    private readonly ConcurrentDictionary<long, Pending> _pending = new();
    private readonly ConcurrentDictionary<long, CancellationTokenSource> _serving = new();
    private readonly Lock _gate = new();
    private readonly Task _ended;
    private long _lastId;

    // Why no more can be sent. Each call gets an exception of its own, for its own stack trace.
    private Func<RunablyException>? _failure;

    // The first line that was not the protocol.
    private string? _fault;

    public Connection(Transport server, IReadOnlyDictionary<string, Callback> callbacks)
    {
        (_server, _callbacks) = (server, callbacks);

        // Or every tool would see the async locals, such as the user, of whoever started the client.
        using (ExecutionContext.SuppressFlow())
        {
            _ended = Task.Run(RunAsync);
        }
    }

    public long MaxMessageBytes { get; set; } = long.MaxValue;

    public async Task<T> RequestAsync<T>(string method, object parameters, Listener? listener, CancellationToken token)
    {
        token.ThrowIfCancellationRequested();
        var id = Interlocked.Increment(ref _lastId);
        var line = Encode(new { jsonrpc = "2.0", id, method, @params = parameters });
        var response = new TaskCompletionSource<T>(TaskCreationOptions.RunContinuationsAsynchronously);
        lock (_gate)
        {
            _pending[id] = _failure is null
                ? new(json => response.TrySetResult(Wire.Read<T>(json)), response.TrySetException, listener)
                : throw _failure();
        }

        _server.Write(line);
        using var patience = new CancellationTokenSource();
        using var cancelling = token.Register(() =>
        {
            Notify("cancel", new CancelParams { Request = id });
            patience.CancelAfter(_server.CloseTimeout);
        });
        try
        {
            return await response.Task.WaitAsync(patience.Token).ConfigureAwait(false);
        }
        catch (RunablyException error) when (error.Kind == RpcErrorKind.Cancelled && token.IsCancellationRequested)
        {
            throw new OperationCanceledException(error.Message, error, token);
        }
        catch (OperationCanceledException)
        {
            throw new OperationCanceledException("The server did not stop the call in time.", token);
        }
        finally
        {
            _pending.TryRemove(id, out _);
        }
    }

    public void Notify(string method, object parameters) =>
        _server.Write(Encode(new { jsonrpc = "2.0", method, @params = parameters }));

    public Listener? ListenerOf(long request) => _pending.GetValueOrDefault(request)?.Listener;

    public ValueTask DisposeAsync()
    {
        Refuse(() => new(RpcErrorKind.Closed, "The client is closed. Start another."));
        _server.Stop();
        return new(_ended);
    }

    private byte[] Encode(object message)
    {
        var line = Wire.Write(message);
        return line.Length <= MaxMessageBytes ? line : throw new RunablyException(
            RpcErrorKind.TooLarge, $"The message is longer than the server's {MaxMessageBytes} bytes. Send less at a time.");
    }

    private Func<RunablyException> Refuse(Func<RunablyException> failure)
    {
        lock (_gate)
        {
            return _failure ??= failure;
        }
    }

    private async Task RunAsync()
    {
        var (exitCode, standardError) = await _server.RunAsync(Receive).ConfigureAwait(false);
        var fault = _fault is null ? "" : $" It wrote what is not the protocol: {_fault}";
        var message = $"The Runably server ended with status {exitCode}. Start another.{fault}";
        var failure = Refuse(() => new ServerFailedException(message, exitCode, standardError));
        foreach (var pending in _pending.Values)
        {
            pending.Fail(failure());
        }

        foreach (var call in _serving.Values)
        {
            _ = call.CancelAsync();
        }
    }

    private void Receive(string line)
    {
        try
        {
            Dispatch(Wire.Read<Envelope>(line));
        }
        catch (Exception)
        {
            // It may have been meant as a response, for which a call would then wait for ever.
            _fault ??= Shorten(line, 500);
            _server.Stop();
        }
    }

    private void Dispatch(Envelope message)
    {
        switch (message)
        {
            case { Method: { } method, Id: { } id }:
                // On a thread of its own, so that tools which block cannot starve the pool.
                var token = (_serving[id] = new()).Token;
                Task.Factory.StartNew(
                    () => ServeAsync(id, method, message.Params, token),
                    CancellationToken.None,
                    TaskCreationOptions.LongRunning,
                    TaskScheduler.Default);
                break;
            case { Method: "event" }:
                var happened = Wire.Read<EventParams>(message.Params);
                ListenerOf(happened.Request)?.Events.Add(happened.Event);
                break;
            case { Method: "snapshot" }:
                var stored = Wire.Read<SnapshotParams>(message.Params);
                ListenerOf(stored.Request)?.Events.Add(stored.Snapshot);
                break;
            case { Method: "cancel" }:
                _serving.GetValueOrDefault(Wire.Read<CancelParams>(message.Params).Request)?.CancelAsync();
                break;
            case { Method: not null }:
                break; // A notification from a newer server.
            case { Id: { } id, Error: { } error }:
                _pending.GetValueOrDefault(id)?.Fail(new RunablyException(error.Data.Kind, error.Message));
                break;
            case { Id: { } id }:
                _pending.GetValueOrDefault(id)?.Succeed(message.Result);
                break;
            case { Error: { } error }:
                Trace.TraceWarning($"Runably refused a notification. {error.Message}");
                break;
            default:
                throw new JsonException();
        }
    }

    private async Task ServeAsync(long id, string method, JsonElement parameters, CancellationToken token)
    {
        try
        {
            if (_callbacks.TryGetValue(method, out var serve))
            {
                var result = await serve(parameters, token).ConfigureAwait(false) ?? new Done();
                _server.Write(Wire.AfterTheCall(() => Encode(new { jsonrpc = "2.0", id, result })));
            }
            else
            {
                Fail(MethodNotFound, $"The client has no method {method}.");
            }
        }
        catch (Exception error)
        {
            Fail(CallFailed, Describe(error));
        }
        finally
        {
            _serving.TryRemove(id, out _);
        }

        void Fail(int code, string message) =>
            _server.Write(Wire.Write(new { jsonrpc = "2.0", id, error = new { code, message } }));
    }

    /// <summary>What was thrown, for the model to read. Its message is the application's code, and may throw too.</summary>
    private static string Describe(Exception error)
    {
        try
        {
            return Shorten($"{error.GetType().Name}: {error.Message}", 100_000);
        }
        catch (Exception)
        {
            return error.GetType().Name;
        }
    }

    private static string Shorten(string text, int length) => text[..Math.Min(text.Length, length)];

    private sealed record Pending(Func<JsonElement, bool> Succeed, Func<Exception, bool> Fail, Listener? Listener);

    private sealed record Envelope(long? Id, string? Method, JsonElement Params, JsonElement Result, RpcError? Error);
}
