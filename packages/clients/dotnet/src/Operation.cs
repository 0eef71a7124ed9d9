using System.Diagnostics.CodeAnalysis;

namespace Runably;

internal delegate Task<T> Begin<T>(Backlog events, CancellationToken cancellationToken);

/// <summary>A request that has begun. Up to 4,096 of its events wait to be read, which can be done once.</summary>
[SuppressMessage("Design", "CA1001", Justification = "A token source with no timer holds nothing to dispose of.")]
public class Operation<TResult> : IAsyncEnumerable<ISessionEvent>
{
    private readonly Backlog _events = new();
    private readonly CancellationTokenSource _stop = new();
    private bool _isRead;

    internal Operation(Begin<TResult> begin, CancellationToken cancellationToken) =>
        Completion = RunAsync(begin, cancellationToken);

    /// <summary>The result. It comes whether or not the events are read.</summary>
    public Task<TResult> Completion { get; }

    /// <summary>Throws if the request fails. Leaving early cancels it, and waits until it has stopped.</summary>
    public async IAsyncEnumerator<ISessionEvent> GetAsyncEnumerator(CancellationToken cancellationToken = default)
    {
        if (Interlocked.Exchange(ref _isRead, true))
        {
            throw new InvalidOperationException("The events can be read only once. Keep those that you need again.");
        }

        try
        {
            await foreach (var item in _events.ReadAllAsync(cancellationToken).ConfigureAwait(false))
            {
                yield return item;
            }

            await Completion.ConfigureAwait(false);
        }
        finally
        {
            _stop.Cancel();
            await ((Task)Completion).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        }
    }

    private async Task<TResult> RunAsync(Begin<TResult> begin, CancellationToken cancellationToken)
    {
        using var link = cancellationToken.Register(_stop.Cancel);
        try
        {
            return await begin(_events, _stop.Token).ConfigureAwait(false);
        }
        catch (OperationCanceledException error) when (cancellationToken.IsCancellationRequested)
        {
            throw new OperationCanceledException(error.Message, error, cancellationToken);
        }
        finally
        {
            _events.End();
        }
    }
}
