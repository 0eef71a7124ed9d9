using System.Runtime.CompilerServices;
using System.Text.Json;

namespace Runably;

/// <summary>An agent at work, up to its next exit. Its events include those of its subagents.</summary>
public sealed class Run : Operation<RunResult>
{
    // The conversation of the first run to start. Any other is a subagent's.
    private string? _own;

    internal Run(Begin<RunResult> begin, CancellationToken cancellationToken)
        : base(begin, cancellationToken)
    {
    }

    /// <summary>The agent's own text, piece by piece. This reads the events.</summary>
    public async IAsyncEnumerable<string> StreamTextAsync([EnumeratorCancellation] CancellationToken cancellationToken = default)
    {
        await foreach (var item in this.WithCancellation(cancellationToken).ConfigureAwait(false))
        {
            if (item is MessageUpdated { Delta: TextDelta delta } && item.Conversation == _own)
            {
                yield return delta.Text;
            }
        }
    }

    /// <summary>The answer.</summary>
    /// <exception cref="RunIncompleteException">The run did not complete, so its text is no answer.</exception>
    public async Task<string> GetTextAsync() => (await CompletedAsync().ConfigureAwait(false)).PartialText;

    /// <summary>The answer of a run whose <c>OutputSchema</c> is <see cref="Schema.For{T}"/>.</summary>
    /// <exception cref="RunIncompleteException">The run did not complete.</exception>
    public async Task<T> GetOutputAsync<T>()
    {
        var result = await CompletedAsync().ConfigureAwait(false);
        var answer = result.Parsed.ValueKind is JsonValueKind.Undefined
            ? JsonSerializer.SerializeToElement(result.PartialText, Schema.Options)
            : result.Parsed;
        return answer.Deserialize<T>(Schema.Options)!;
    }

    private protected override bool IsLast(ISessionEvent item)
    {
        _own ??= (item as RunStarted)?.Conversation;
        return item is RunEnded && item.Conversation == _own;
    }

    private async Task<RunResult> CompletedAsync()
    {
        var result = await Completion.ConfigureAwait(false);
        return result.Exit == ExitReason.Completed ? result : throw new RunIncompleteException(result);
    }
}
