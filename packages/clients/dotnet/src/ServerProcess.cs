using System.ComponentModel;
using System.Diagnostics;
using System.Text;

namespace Runably;

/// <summary>The child process: lines in, lines out, and how it ended.</summary>
internal sealed class ServerProcess(Process process, TimeSpan closeTimeout) : Transport(closeTimeout)
{
    private const int ErrorBytesKept = 4000;
    private static readonly TimeSpan PipeGrace = TimeSpan.FromSeconds(1);

    private byte[] _lastErrors = [];

    public static ServerProcess Start(RunablyOptions options)
    {
        var program = options.Command[0];
        var start = new ProcessStartInfo(program, options.Command.Skip(1))
        {
            WorkingDirectory = options.WorkingDirectory,
            CreateNoWindow = true,
            RedirectStandardInput = true,
            RedirectStandardOutput = true,
            RedirectStandardError = true,
            StandardInputEncoding = new UTF8Encoding(encoderShouldEmitUTF8Identifier: false),
            StandardOutputEncoding = Encoding.UTF8,
        };
        foreach (var (name, value) in options.Environment)
        {
            start.Environment[name] = value;
        }

        start.Environment.TryGetValue("PATH", out var path);
        start.FileName = Locate(program, path ?? "") ?? throw new ServerMissingException(program, "it is not on PATH");
        try
        {
            return new(Process.Start(start)!, options.CloseTimeout);
        }
        catch (Win32Exception error)
        {
            throw new ServerMissingException(program, error.Message.TrimEnd('.'), error);
        }
    }

    public override async Task<(int ExitCode, string StandardError)> RunAsync(Action<string> receive)
    {
        using var owned = process;
        using var abandon = new CancellationTokenSource();
        using StreamReader output = process.StandardOutput, errors = process.StandardError;
        var pipes = Task.WhenAll(
            WriteLinesAsync(process.StandardInput.BaseStream, abandon.Token),
            ReadErrorsAsync(errors.BaseStream, abandon.Token),
            ReadLinesAsync(output, receive, abandon.Token));

        var exit = process.WaitForExitAsync();
        await Task.WhenAny(exit, Stopping).ConfigureAwait(false);
        Stop();
        await exit.WaitAsync(CloseTimeout).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        Kill();
        await exit.ConfigureAwait(false);

        // A process that the server left behind may hold the pipes open for ever. And a broken
        // pipe is no news: the exit says more.
        abandon.CancelAfter(PipeGrace);
        await pipes.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        return (process.ExitCode, Encoding.UTF8.GetString(_lastErrors).Trim());
    }

    /// <summary><c>Process.Start</c> would look in the current folder first, which may be a stranger's checkout.</summary>
    private static string? Locate(string program, string path)
    {
        var file = OperatingSystem.IsWindows() && !Path.HasExtension(program) ? $"{program}.exe" : program;
        return Path.GetFileName(program) != program
            ? program
            : path.Split(Path.PathSeparator)
                .Where(Path.IsPathRooted)
                .Select(folder => Path.Join(folder, file))
                .FirstOrDefault(File.Exists);
    }

    private void Kill()
    {
        try
        {
            if (!process.HasExited)
            {
                process.Kill(entireProcessTree: true);
            }
        }
        catch (AggregateException error)
        {
            Trace.TraceWarning($"A child of the Runably server could not be killed. {error.Message}");
        }
    }

    private async Task WriteLinesAsync(Stream input, CancellationToken abandon)
    {
        using var owned = input;
        await foreach (var line in Outbox.ReadAllAsync(abandon).ConfigureAwait(false))
        {
            await input.WriteAsync((byte[])[.. line, (byte)'\n'], abandon).ConfigureAwait(false);
            await input.FlushAsync(abandon).ConfigureAwait(false);
        }
    }

    private async Task ReadLinesAsync(StreamReader output, Action<string> receive, CancellationToken abandon)
    {
        try
        {
            while (await output.ReadLineAsync(abandon).ConfigureAwait(false) is { } line)
            {
                receive(line);
            }
        }
        finally
        {
            Stop(); // No response can come any more.
        }
    }

    private async Task ReadErrorsAsync(Stream errors, CancellationToken abandon)
    {
        var buffer = new byte[ErrorBytesKept];
        while (await errors.ReadAsync(buffer, abandon).ConfigureAwait(false) is > 0 and var count)
        {
            _lastErrors = [.. _lastErrors.TakeLast(ErrorBytesKept - count), .. buffer.AsSpan(0, count)];
        }
    }
}
