"""The port through which a host influences Runably's runs."""

from runably_hooks._hooks import (
    HookState,
    LoopHooks,
    NoHooks,
    OnPrompt,
    OnReply,
    OnStop,
    PostTool,
    PreTool,
    ReplyCall,
)

__all__ = [
    "HookState",
    "LoopHooks",
    "NoHooks",
    "OnPrompt",
    "OnReply",
    "OnStop",
    "PostTool",
    "PreTool",
    "ReplyCall",
]
