// The scenario program. ../README.md says what it must do.
using System.Text;
using System.Text.Json;
using Runably;

const string Main = "main";
var verb = args[0];
TaskCompletionSource holdBegan = Latch(), holdEnded = Latch(), release = Latch(), everyoneMet = Latch();
var meeting = 0;
Console.OutputEncoding = new UTF8Encoding(false);

Tool[] tools =
[
    ReadOnly("weather", (string city, ToolContext context) =>
    {
        context.Report("Looking");
        return $"Snow in {city}";
    }),
    ReadOnly("fail", string () => throw new IOException("The printer is on fire")),
    ReadOnly("mumble", string () => throw new MumbleException()),
    ReadOnly("repeat", (string text, int times) => string.Concat(Enumerable.Repeat(text, times))),
    ReadOnly("cut", () => "a😀"[..2]),
    ReadOnly("meet", Meet),
    ReadOnly("hold", Hold),
    Tool.Create("refund", "refund", Refund) with { Approval = true },
];

var options = args switch
{
    [_, ['w', 's', ':', ..] url, var token] => new RunablyOptions { Url = new(url), Token = token },
    [_, _, ..] => new RunablyOptions { Command = args[1..] },
    _ => new RunablyOptions(),
};
options = verb switch
{
    "stubborn" or "impatient" => options with { CloseTimeout = TimeSpan.FromSeconds(0.1) },
    "guard" => options with { Handlers = new() { CheckPermission = Deny } },
    "tour" => options with { Handlers = new() { AskUser = Explain } },
    _ => options,
};

await Report(async () =>
{
    await using var client = await RunablyClient.StartAsync(options);
    await Play(client, (await client.CreateSessionAsync()).Id);
});

async Task Play(RunablyClient client, string session)
{
    using var cancel = new CancellationTokenSource();
    switch (verb)
    {
        case "chat" or "guard":
            await Follow(Send());
            break;
        case "read" or "tardy":
            var unread = Send();
            await (verb is "tardy" ? unread.Completion : Task.CompletedTask);
            await foreach (var text in unread.StreamTextAsync())
            {
                Print("piece", text);
            }

            break;
        case "tour":
            await Follow(Send());
            Print("compacted", (await client.Compact(new() { Conversation = Main }).Completion).Conversation);
            var input = JsonElement.Parse("""{"task": "Say {input}", "inputs": ["a", "b"]}""");
            var workflow = client.RunWorkflow(new() { Session = session, Workflow = "fanout", Input = input });
            await Show(workflow);
            Print("workflow", (await workflow.Completion).Status);
            break;
        case "impatient":
            await Task.WhenAll(FollowUnlessCancelled(), cancel.CancelAsync());
            Print("session", (await client.CreateSessionAsync()).Id);
            break;
        case "answer":
            var waits = (await client.WaitsAsync(new() { Conversation = Main })).Waits;
            Answer[] answers = [.. waits.Select(wait => new Answer { Wait = wait.Id, Verdict = Verdict.Allow })];
            await Follow(client.Resume(new() { Conversation = Main, Answers = answers, Tools = tools }));
            break;
        case "many":
            await Task.WhenAll(Enumerable.Range(0, 50).Select(async n =>
                Print("reply", n, string.Concat(await Send($"Customer {n}.", $"c{n}").StreamTextAsync().ToListAsync()))));
            break;
        case "leave":
            await foreach (var _ in Send())
            {
                await holdBegan.Task;
                break;
            }

            await holdEnded.Task;
            Print("left");
            break;
        case "stubborn":
            await client.DisposeAsync();
            Pause();
            break;
        default:
            await Task.WhenAll(FollowUnlessCancelled(), OnceHeld());
            break;
    }

    Run Send(string prompt = "Go", string conversation = Main) =>
        client.Send(new() { Session = session, Conversation = conversation, Prompt = prompt, Tools = tools }, cancel.Token);

    async Task FollowUnlessCancelled()
    {
        try
        {
            await Follow(Send());
        }
        catch (OperationCanceledException error) when (error.CancellationToken == cancel.Token)
        {
            Print("cancelled");
        }
    }

    async Task OnceHeld()
    {
        await holdBegan.Task;
        switch (verb)
        {
            case "interrupt":
                await client.InterruptAsync(new() { Conversation = Main });
                break;
            case "cancel":
                await cancel.CancelAsync();
                break;
            case "steer":
                await client.SteerAsync(new() { Conversation = Main, Prompt = "Be brief" });
                release.SetResult();
                break;
            case "slow":
                await Follow(Send("Meanwhile", "other"));
                release.SetResult();
                break;
            case "errors":
                await Report(() => Send().Completion);
                await Report(() => client.GetSessionAsync(new() { Session = "nowhere" }));
                await Report(() => client.CreateSessionAsync(new() { Folder = "/no/such/folder" }));
                release.SetResult();
                break;
            case "killed":
                await Report(async () =>
                {
                    await foreach (var _ in client.WatchAsync(new() { Conversation = Main }).OfType<Snapshot>())
                    {
                        Pause();
                    }
                });
                await Report(() => client.ListSessionsAsync());
                break;
            case "close":
                await client.DisposeAsync();
                await client.DisposeAsync();
                await Report(() => client.ListSessionsAsync());
                await holdEnded.Task;
                Pause();
                break;
            default:
                throw new NotSupportedException($"There is no verb {verb}.");
        }

        await holdEnded.Task;
    }
}

async Task<string> Meet()
{
    if (Interlocked.Increment(ref meeting) == 50)
    {
        everyoneMet.SetResult();
    }

    await everyoneMet.Task;
    return "Met";
}

string Hold(CancellationToken token)
{
    holdBegan.SetResult();
    try
    {
        release.Task.Wait(token);
        return "Released";
    }
    catch (OperationCanceledException)
    {
        Print("hold", "cancelled");
        throw;
    }
    finally
    {
        holdEnded.SetResult();
    }
}

static string Refund(string order)
{
    Print("refunded", order);
    return "Refunded";
}

static Task<CheckPermissionResult> Deny(CheckPermissionParams request, CancellationToken token) =>
    Task.FromResult(new CheckPermissionResult { Decision = Decision.Deny, Reason = $"No {request.Call.Tool} today" });

static Task<AskUserResult> Explain(AskUserParams request, CancellationToken token) =>
    Task.FromResult(new AskUserResult { Answer = $"Because of {request.Question.Text}" });

static async Task Show(IAsyncEnumerable<ISessionEvent> events)
{
    await foreach (var item in events)
    {
        switch (item)
        {
            case MessageUpdated { Delta: TextDelta delta }:
                Print("delta", delta.Text);
                break;
            case ToolUpdated { Update: ToolProgress progress }:
                Print("progress", progress.Text);
                break;
            case ToolEnded ended:
                Print("tool", ended.Tool, ended.Result.Type, ended.Result.Text);
                break;
        }
    }
}

static Task Follow(Run run) => Report(async () =>
{
    await Show(run);
    var result = await run.Completion;
    Print("exit", result.Exit);
    foreach (var wait in result.Waits)
    {
        Print("wait", wait.Tool);
    }

    Print("text", await run.GetTextAsync());
});

static async Task Report(Func<Task> call)
{
    try
    {
        await call();
    }
    catch (RunablyException error)
    {
        Print("error", error.Kind, error.Message);
    }
}

static void Pause()
{
    Print("pause");
    Console.ReadLine();
}

static void Print(params object[] words) => Console.WriteLine(string.Join(' ', words).Replace('\n', ' '));

static Tool ReadOnly(string name, Delegate function) => Tool.Create(name, name, function) with { ReadOnly = true };

static TaskCompletionSource Latch() => new(TaskCreationOptions.RunContinuationsAsynchronously);

internal sealed class MumbleException : Exception
{
    public override string Message => Data["message"]!.ToString()!;
}
