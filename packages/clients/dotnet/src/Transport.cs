using System.Threading.Channels;

namespace Runably;

/// <summary>Carries lines to a server and back.</summary>
internal abstract class Transport(TimeSpan closeTimeout)
{
    private readonly Channel<byte[]> _outbox = Channel.CreateUnbounded<byte[]>();
    private readonly TaskCompletionSource _stopping = new(TaskCreationOptions.RunContinuationsAsynchronously);

    public TimeSpan CloseTimeout => closeTimeout;

    protected ChannelReader<byte[]> Outbox => _outbox.Reader;

    protected Task Stopping => _stopping.Task;

    /// <summary>Queues a line, so that no caller waits. Once the server is stopping, it is dropped.</summary>
    public void Write(byte[] line) => _outbox.Writer.TryWrite(line);

    /// <summary>The end of its input tells the server to interrupt this client's runs and let go.</summary>
    public void Stop()
    {
        _outbox.Writer.TryComplete();
        _stopping.TrySetResult();
    }

    /// <summary>Gives out each line, and returns when no more will come.</summary>
    public abstract Task<(int ExitCode, string StandardError)> RunAsync(Action<string> receive);
}
