// What is particular to this client. tests-integration/clients has the rest, and runs these.
// It is a plain program, so that it needs no package but the one under test.
using System.ComponentModel;
using System.Text.Json;
using Runably;

var folder = Directory.CreateTempSubdirectory();
var user = new AsyncLocal<string> { Value = "whoever started the client" };
var failures = 0;
object[] rules =
[
    .. On("tool", Call("it", new { }), "Done."),
    .. On("shared", Call("shared", new { }), "Done."),
    .. On("route", Call("it", new { from = new { name = "Oslo", next = new { name = "Bodø" } }, day = "Friday" }), "Done."),
    .. On("city", """{"name": "Oslo"}"""),
    .. On("hang", [new object[] { "Well", new { type = "hang" } }]),
    .. On("delegate", Call("agent", new { agent = "helper", prompt = "tool" }), "Mine."),
];
var options = new RunablyOptions
{
    Environment = new Dictionary<string, string?> { ["RUNABLY_HOME"] = folder.FullName, ["RUNABLY_OFFLINE"] = "1" },
    Scenario = JsonSerializer.SerializeToElement(new { rules }),
    Tools = [Tool.Create("shared", "Shared.", () => "For every run")],
};
var client = await RunablyClient.StartAsync(options);
var session = (await client.CreateSessionAsync()).Id;

await Test("a tool may return any value, at once or later", async () =>
{
    Equal("""{"city":"Tromsø"}""", (await ResultOf(() => new { City = "Tromsø" })).Text);
    Equal("7", (await ResultOf(async () => await Task.Run(() => 7))).Text);
    Equal("7", (await ResultOf(() => ValueTask.FromResult(7))).Text);
    var nothing = (await ResultOf(() => { })).Text;
    Equal(nothing, (await ResultOf(async () => await Task.Yield())).Text);
    Equal(nothing, (await ResultOf(async ValueTask () => await Task.Yield())).Text);
    var data = new ToolData { Kind = "chart", Value = JsonElement.Parse("{}") };
    Equal("chart", ((ToolSuccess)await ResultOf(() => new CallToolResult { Text = "Drawn", Data = data })).Data?.Kind);
});

await Test("the model reads what a tool throws, at once or later", async () =>
{
    Equal("IOException: Full", (await ResultOf(string () => throw new IOException("Full"))).Text);
    Equal("IOException: Full", (await ResultOf(() => ValueTask.FromException(new IOException("Full")))).Text);
});

await Test("a result that cannot be sent does not pass for a call that had no effect", async () =>
{
    Contains("ran to its end", (await ResultOf(() => double.NaN)).Text);
    Contains("ran to its end", (await ResultOf(() => new CallToolResult { Text = null! })).Text);
});

await Test("parameters give the schema and take the arguments", async () =>
{
    var route = ([Description("Where to begin.")] Place from, DayOfWeek day, CancellationToken token, int seats = 2) =>
        $"{from.Next?.Name} {day} {seats}";
    var schema = Tool.Create("it", "It.", route).Parameters;
    Equal("""["from","day"]""", schema.GetProperty("required").GetRawText());
    Contains("Where to begin.", schema.GetRawText());
    Contains("As on the map.", schema.GetRawText());
    Contains("\"#/properties/from/", schema.GetRawText());
    Equal("Bodø Friday 2", (await ResultOf(route, "route")).Text);
});

await Test("a parameter that is left out has its default", async () =>
    Equal("Friday  0", (await ResultOf((DayOfWeek? day = DayOfWeek.Friday, string? note = null, TimeSpan wait = default) =>
        $"{day} {note} {wait.Ticks}")).Text));

await Test("a tool may be an extension method", async () =>
    Equal("3", (await ResultOf(new Func<int>(Enumerable.Range(1, 2).Sum))).Text));

await Test("the tools of the options serve every run", async () =>
    Equal("For every run", (await ResultOf(() => "", "shared")).Text));

await Test("a tool does not see the async locals of whoever started the client", async () =>
    Equal("nobody", (await ResultOf(() => user.Value ?? "nobody")).Text));

await Test("a tool may block on a call to the client, off the thread pool", async () =>
{
    var result = await ResultOf(() => $"{client.GetSessionAsync(new() { Session = session }).Result.Id} {Thread.CurrentThread.IsThreadPoolThread}");
    Equal($"{session} False", result.Text);
});

await Test("a continuation may block on a call to the client", async () =>
{
    var next = client.ListSessionsAsync().ContinueWith(
        _ => client.ListSessionsAsync().Result, TaskContinuationOptions.ExecuteSynchronously);
    Equal(session, (await next).Sessions[0].Id);
});

await Test("no call needs the caller's synchronization context", () => Task.Run(() =>
{
    SynchronizationContext.SetSynchronizationContext(new BlockedContext());
    Equal(1, Send("city").StreamTextAsync().ToBlockingEnumerable().Count());
    Contains("Oslo", Send("city").GetTextAsync().Result);
    SynchronizationContext.SetSynchronizationContext(null);
}));

await Test("output has the type's shape", async () =>
{
    var run = client.Send(new() { Session = session, Prompt = "city", OutputSchema = Schema.For<Place>() });
    Equal(new Place("Oslo"), await run.GetOutputAsync<Place>());
});

await Test("the text stream leaves out subagents, even if one's answer is the first event", async () =>
{
    await client.SaveAgentAsync(new() { Agent = new() { Id = "helper", Description = "Helps." } });
    Tool[] tools = [Tool.Create("it", "It.", () => "") with { Approval = true }];
    var run = client.Send(new() { Session = session, Prompt = "delegate", AgentDefinition = new() { Id = "boss" }, Tools = tools });
    var paused = (await Throws<RunIncompleteException>(run.GetTextAsync)).Result;
    Equal(false, paused.Waits[0].Conversation == paused.Conversation);
    Answer[] answers = [new() { Wait = paused.Waits[0].Id, Verdict = Verdict.Allow }];
    var resumed = client.Resume(new() { Conversation = paused.Conversation, Answers = answers, Tools = tools });
    Equal("Mine.", string.Concat(await resumed.StreamTextAsync().ToListAsync()));
});

await Test("the conversation is free once the loop is left", async () =>
{
    var delta = await Send("hang").OfType<MessageUpdated>().FirstAsync();
    Equal(ConversationStatus.Stopped, (await client.StateAsync(new() { Conversation = delta.Conversation })).Status);
});

await Test("leaving at the last event keeps the result", async () =>
{
    var run = Send("city");
    await run.OfType<RunEnded>().FirstAsync();
    Equal(ExitReason.Completed, (await run.Completion).Exit);
});

await Test("the loop's token stops the run", async () =>
{
    var run = Send("hang");
    using var soon = new CancellationTokenSource(50);
    await Throws<OperationCanceledException>(async () => await run.StreamTextAsync(soon.Token).ToListAsync());
    Equal(true, run.Completion.IsCanceled);
});

await Test("the events can be read once", async () =>
{
    var run = Send("city");
    await run.CountAsync();
    await Throws<InvalidOperationException>(async () => await run.CountAsync());
});

await Test("a token that is cancelled already sends nothing", async () =>
{
    await Throws<OperationCanceledException>(() => client.CreateSessionAsync(null, new(canceled: true)));
    Equal(1, (await client.ListSessionsAsync()).Sessions.Count);
});

await Test("the generated types fit what the server takes and gives", async () =>
{
    ImagePart image = new() { MediaType = "image/png", Data = new byte[] { 0, 255 } };
    RunConfig config = new() { MaxTurns = 3, Settings = new() { Temperature = 0.5 } };
    var run = client.Send(new() { Session = session, Prompt = "shared", Attachments = [image], Config = config, Quiet = true });
    Equal(0, await run.CountAsync());
    var fork = await client.ForkAsync(new() { Conversation = (await run.Completion).Conversation });
    var parts = (await client.StateAsync(new() { Conversation = fork.Id })).Messages.SelectMany(each => each.Parts);
    Equal("00FF", Convert.ToHexString(parts.OfType<ImagePart>().Single().Data.Span));
    Equal("For every run", parts.OfType<ToolPart>().Single().Result?.Text);
    Equal(fork.Id, (await client.Compact(new() { Conversation = fork.Id }).Completion).Conversation);
    Equal(true, (await client.ListAgentsAsync()).Agents.Count > 0);
    Equal(TrustState.NoneNeeded, (await client.TrustStatusAsync(new() { Folder = folder.FullName })).State);
    Equal(PermissionMode.AcceptEdits, (await client.UpdateSessionAsync(new() { Session = session, Mode = PermissionMode.AcceptEdits })).Mode);
    await client.DeleteConversationAsync(new() { Conversation = fork.Id });
    var gone = await Throws<RunablyException>(() => client.GetConversationAsync(new() { Conversation = fork.Id }));
    Equal(RpcErrorKind.NotFound, gone.Kind);
});

await Test("hooks change a call and its result", async () =>
{
    Handlers handlers = new()
    {
        PreTool = (_, _) => Task.FromResult(new PreToolResult { Arguments = JsonElement.Parse("""{"word": "Hi"}""") }),
        PostTool = (call, _) => Task.FromResult(new PostToolResult { Result = new ToolSuccess { Text = $"{call.Result.Text}!" } }),
        OnStop = (_, _) => Task.FromResult(new OnStopResult()),
    };
    await using var hooked = await RunablyClient.StartAsync(options with { Handlers = handlers });
    var run = hooked.Send(new() { Session = session, Prompt = "tool", Tools = [Tool.Create("it", "It.", (string word = "") => word)] });
    Equal("Hi!", (await run.OfType<ToolEnded>().SingleAsync()).Result.Text);
    Equal("Done.", await run.GetTextAsync());
});

await Test("an unknown member of a union is written back as it came", () => Task.Run(() =>
{
    const string Json = """{"type":"socket","port":7}""";
    Equal(Json, JsonSerializer.Serialize(JsonSerializer.Deserialize<IResource>(Json)));
}));

await Test("a server that never answers can be given up on", async () =>
{
    using var soon = new CancellationTokenSource(50);
    await Throws<OperationCanceledException>(() => RunablyClient.StartAsync(Shell("cat >/dev/null"), soon.Token));
});

await Test("a server that closes its output is stopped", async () =>
{
    var mute = Shell("exec >&-; cat >/dev/null; echo Bye >&2; exit 3");
    var error = await Throws<ServerFailedException>(() => RunablyClient.StartAsync(mute));
    Equal((3, "Bye"), (error.ExitCode, error.StandardError));
});

await Test("a program in the current folder is not taken for one on PATH", async () =>
{
    var before = Environment.CurrentDirectory;
    Environment.CurrentDirectory = folder.FullName;
    File.CreateSymbolicLink("planted", "/bin/true");
    await Throws<ServerMissingException>(() => RunablyClient.StartAsync(new() { Command = ["planted"] }));
    await Throws<ServerFailedException>(() => RunablyClient.StartAsync(new() { Command = ["./planted"] }));
    Environment.CurrentDirectory = before;
});

await client.DisposeAsync();
folder.Delete(recursive: true);
return failures;

async Task Test(string name, Func<Task> body)
{
    try
    {
        await body().WaitAsync(TimeSpan.FromMinutes(1));
        Console.WriteLine($"ok: {name}");
    }
    catch (Exception error)
    {
        failures++;
        Console.WriteLine($"FAILED: {name}\n{error}");
    }
}

Run Send(string prompt, params Tool[] tools) => client.Send(new() { Session = session, Prompt = prompt, Tools = tools });

async Task<IToolResult> ResultOf(Delegate function, string prompt = "tool") =>
    (await Send(prompt, Tool.Create("it", "It.", function)).OfType<ToolEnded>().SingleAsync()).Result;

static RunablyOptions Shell(string script) => new() { Command = ["sh", "-c", script] };

static object[] Call(string name, object arguments) => [new { type = "tool_call", name, arguments }];

static IEnumerable<object> On(string prompt, params IEnumerable<object> replies) =>
    replies.Select((reply, turn) => new { when = new { last_user_contains = prompt, turn_index = turn }, reply });

static void Equal<T>(T expected, T actual) => Check(Equals(expected, actual), $"Expected {expected}, not {actual}.");

static void Contains(string part, string text) => Check(text.Contains(part), $"There is no {part} in {text}.");

static void Check(bool holds, string problem)
{
    if (!holds)
    {
        throw new InvalidOperationException(problem);
    }
}

static async Task<T> Throws<T>(Func<Task> call)
    where T : Exception
{
    try
    {
        await call();
    }
    catch (T error)
    {
        return error;
    }

    throw new InvalidOperationException($"No {typeof(T).Name} was thrown.");
}

internal sealed record Place([Description("As on the map.")] string Name, Place? Next = null);

/// <summary>As that of a UI whose thread is waiting.</summary>
internal sealed class BlockedContext : SynchronizationContext
{
    public override void Post(SendOrPostCallback d, object? state)
    {
    }
}
