from runably_hooks import NoHooks, OnPrompt, OnReply, OnStop, PostTool, PreTool


async def test_the_default_hooks_change_nothing():
    def states():
        return PreTool(None, {"a": 1}), PostTool(None, {}, None), OnStop(None, "Done.")

    hooks, (before, after, stop) = NoHooks(), states()
    await hooks.pre_tool(before)
    await hooks.post_tool(after)
    await hooks.on_stop(stop)
    assert (before, after, stop) == states()


async def test_the_default_guardrails_mask_and_refuse_nothing():
    prompt, reply = OnPrompt(None, "Hi.", []), OnReply(None, "Hello.")
    await NoHooks().on_prompt(prompt)
    await NoHooks().on_reply(reply)
    assert (prompt, reply) == (OnPrompt(None, "Hi.", []), OnReply(None, "Hello."))
