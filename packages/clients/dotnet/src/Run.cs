using System.Runtime.CompilerServices;
using System.Text.Json;

namespace Runably;

/// <summary>An agent at work, up to its next exit. Its events include those of its subagents.</summary>
public sealed class Run : Operation<RunResult>
{
    internal Run(Begin<RunResult> begin, CancellationToken cancellationToken)
        : base(begin, cancellationToken)
    {
    }

    /// <summary>The agent's own text, piece by piece. This reads the events.</summary>
    /// <exception cref="RunIncompleteException">At the end, if the run did not complete.</exception>
    /// <exception cref="RunablyException">At the end, if events were dropped.</exception>
    public async IAsyncEnumerable<string> StreamTextAsync([EnumeratorCancellation] CancellationToken cancellationToken = default)
    {
        string? own = null; // The first run to start. Any other is a subagent's.
        var lagged = false;
        string? gap = null; // What must come before more text, once there has been any.
        await foreach (var item in this.WithCancellation(cancellationToken).ConfigureAwait(false))
        {
            own ??= (item as RunStarted)?.Conversation;
            lagged |= item is Lagged;
            switch (item.Conversation == own ? item : null)
            {
                case MessageUpdated { Delta: TextDelta delta }:
                    yield return gap + delta.Text;
                    gap = "";
                    break;
                case TextWithdrawn withdrawn when gap is not null && !string.IsNullOrWhiteSpace(withdrawn.Text):
                    gap = "\n\n[The unfinished text above is withdrawn.]\n\n";
                    break;
                case MessageEnded ended when gap is "" && ended.Message.Finish != FinishReason.Pause:
                    gap = "\n\n";
                    break;
                default:
                    break;
            }
        }

        await CompletedAsync().ConfigureAwait(false);
        if (lagged)
        {
            throw new RunablyException(
                RpcErrorKind.Overloaded, "Events were dropped, so the text may have a gap. GetTextAsync has it whole.");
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

    private async Task<RunResult> CompletedAsync()
    {
        var result = await Completion.ConfigureAwait(false);
        return result.Exit == ExitReason.Completed ? result : throw new RunIncompleteException(result);
    }
}
