using System.Buffers;
using System.Net.WebSockets;
using System.Text;

namespace Runably;

/// <summary>A server that is already running, on its WebSocket: one message to a frame.</summary>
internal sealed class ServerSocket(ClientWebSocket socket, TimeSpan closeTimeout) : Transport(closeTimeout)
{
    private const int ChunkBytes = 16 * 1024, ClosedAbnormally = 1006;

    public static async Task<Transport> ConnectAsync(Uri url, RunablyOptions options, CancellationToken token)
    {
        var socket = new ClientWebSocket();
        try
        {
            socket.Options.SetRequestHeader("Authorization", $"Bearer {options.Token}");
            await socket.ConnectAsync(url, token).ConfigureAwait(false);
            return new ServerSocket(socket, options.CloseTimeout);
        }
        catch (WebSocketException error)
        {
            socket.Dispose();
            throw new ServerMissingException(url, error);
        }
    }

    public override async Task<(int ExitCode, string StandardError)> RunAsync(Action<string> receive)
    {
        using var owned = socket;
        using var abandon = new CancellationTokenSource();
        var both = Task.WhenAll(WriteAsync(abandon.Token), ReadAsync(receive, abandon.Token));
        await Stopping.ConfigureAwait(false);
        abandon.CancelAfter(CloseTimeout);
        await both.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        return ((int?)socket.CloseStatus ?? ClosedAbnormally, "");
    }

    private async Task WriteAsync(CancellationToken abandon)
    {
        await foreach (var line in Outbox.ReadAllAsync(abandon).ConfigureAwait(false))
        {
            await socket.SendAsync(line, WebSocketMessageType.Text, endOfMessage: true, abandon).ConfigureAwait(false);
        }

        await socket.CloseOutputAsync(WebSocketCloseStatus.NormalClosure, null, abandon).ConfigureAwait(false);
    }

    private async Task ReadAsync(Action<string> receive, CancellationToken abandon)
    {
        try
        {
            var line = new ArrayBufferWriter<byte>();
            while (await socket.ReceiveAsync(line.GetMemory(ChunkBytes), abandon).ConfigureAwait(false)
                is { MessageType: not WebSocketMessageType.Close } piece)
            {
                line.Advance(piece.Count);
                if (piece.EndOfMessage)
                {
                    receive(Encoding.UTF8.GetString(line.WrittenSpan));
                    line.ResetWrittenCount();
                }
            }
        }
        finally
        {
            Stop(); // No response can come any more.
        }
    }
}
