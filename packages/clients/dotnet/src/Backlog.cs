using System.Runtime.CompilerServices;
using System.Text;
using System.Threading.Channels;

namespace Runably;

/// <summary>Unread events. At the limit deltas are merged, and then the oldest give way to a <see cref="Lagged"/>.</summary>
internal sealed class Backlog
{
    private const int Limit = 4096;

    private readonly Channel<bool> _changed = Channel.CreateBounded<bool>(1);
    private readonly Dictionary<string, long> _missed = [];
    private readonly Lock _gate = new();
    private Queue<ISessionEvent> _items = new();

    public void Add(ISessionEvent item)
    {
        lock (_gate)
        {
            if (_items.Count >= Limit)
            {
                MakeRoom();
            }

            _items.Enqueue(item);
        }

        _changed.Writer.TryWrite(true);
    }

    public void End() => _changed.Writer.Complete();

    public async IAsyncEnumerable<ISessionEvent> ReadAllAsync([EnumeratorCancellation] CancellationToken token)
    {
        await foreach (var _ in _changed.Reader.ReadAllAsync(token).ConfigureAwait(false))
        {
            while (Take() is { } item)
            {
                yield return item;
            }
        }
    }

    /// <summary><c>Of</c> is equal for pieces of the same text, and null for any other event.</summary>
    private static (string? Of, string Text) Piece(ISessionEvent item) => item switch
    {
        MessageUpdated { Delta: TextDelta delta } update => (update.Message + delta.Type, delta.Text),
        MessageUpdated { Delta: ReasoningDelta delta } update => (update.Message + delta.Type, delta.Text),
        ToolUpdated { Update: ToolCallChunk chunk } update => (update.Part, chunk.Text),
        _ => (null, ""),
    };

    private static ISessionEvent WithText(ISessionEvent item, string text) => item switch
    {
        MessageUpdated { Delta: TextDelta delta } update => update with { Delta = delta with { Text = text } },
        MessageUpdated { Delta: ReasoningDelta delta } update => update with { Delta = delta with { Text = text } },
        ToolUpdated { Update: ToolCallChunk chunk } update => update with { Update = chunk with { Text = text } },
        _ => item,
    };

    private ISessionEvent? Take()
    {
        lock (_gate)
        {
            return _missed.Keys.FirstOrDefault() is { } conversation && _missed.Remove(conversation, out var missed)
                ? new Lagged { Conversation = conversation, Missed = missed }
                : _items.TryDequeue(out var item) ? item : null;
        }
    }

    private void MakeRoom()
    {
        var merged = new Queue<ISessionEvent>();
        while (_items.TryDequeue(out var first))
        {
            var (of, start) = Piece(first);
            var text = new StringBuilder(start);
            while (of is not null && _items.TryPeek(out var next) && Piece(next).Of == of)
            {
                text.Append(Piece(_items.Dequeue()).Text);
            }

            merged.Enqueue(WithText(first, text.ToString()));
        }

        // Half, so that this is rarely needed.
        while (merged.Count > Limit / 2)
        {
            var conversation = merged.Dequeue().Conversation;
            _missed[conversation] = _missed.GetValueOrDefault(conversation) + 1;
        }

        _items = merged;
    }
}
