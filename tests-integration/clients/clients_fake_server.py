"""A server that behaves as the real one cannot be made to. Its argument says how."""

import json
import os
import signal
import sys
from functools import partial

BEHAVIOUR = sys.argv[1]
NEW = {"added_later": {"nested": [1, None]}}
unanswered = []


def write(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def initialize(request):
    version = request["params"]["protocol_version"]
    if BEHAVIOUR == "refuses_version":
        refusal = "This server speaks version 99."
        error = {"code": -32000, "message": refusal, "data": {"kind": "unsupported_version"}}
        write(id=request["id"], error=error)
        return
    result = {
        "protocol_version": 99 if BEHAVIOUR == "other_version" else version,
        "server_version": "9.0.0",
        "max_message_bytes": 100 if BEHAVIOUR == "small_limit" else 20_000_000,
    }
    write(id=request["id"], result=result | NEW)


def run_result(exit):
    counts = "input", "output", "cache_read", "cache_write", "reasoning"
    usage = {f"{count}_tokens": 0 for count in counts}
    rest = {"usage": usage | NEW, "waits": [], "error": None, "hook_errors": [], "cost": None}
    rest |= {"id": "r", "agent": "a", "refusal": None, "sources": [], "final_tool": None}
    return {"conversation": "main", "exit": exit, "partial_text": "Done.", **rest, **NEW}


def write_event(request, kind, **fields):
    body = {"type": kind, "conversation": "main", **fields, **NEW}
    write(method="event", params={"request": request["id"], "event": body, **NEW})


def send_as_newer(request):
    event = partial(write_event, request)
    event("mood_changed", message=7)
    event("message_started", message="m", role="narrator")
    event("message_updated", message="m", delta={"type": "audio_delta", "text": 7})
    write(method="news", params=NEW)
    write(id=7, method="read_mind", params=NEW)
    response = json.loads(input())
    text = f"{response['id']} got {response['error']['code']}"
    event("message_updated", message="m", delta={"type": "text_delta", "text": text, **NEW})
    write(id=request["id"], result=run_result("completed"), **NEW)


def flood(request):
    write_event(request, "run_started", run="r", agent="a", model=None, parent=None)
    for n in range(10_000):
        delta = {"type": "text_delta", "text": f"{n},"}
        message = f"m{n}" if BEHAVIOUR == "floods" else "m"
        write_event(request, "message_updated", message=message, delta=delta)
    write(id=request["id"], result=run_result("completed"))


def die_within_a_result(request):
    names = dict.fromkeys(["session", "conversation", "run", "part"], "x")
    params = {
        "call": {"request": request["id"], "tool": "repeat", **names},
        "arguments": {"text": "0123456789", "times": 1_000_000},
        "idempotency_key": "k",
    }
    write(id=1, method="call_tool", params=params)
    sys.stdin.read(1)
    die()


def die():
    print("Out of memory.", file=sys.stderr)
    sys.exit(37)


def send(request):
    match BEHAVIOUR:
        case "newer":
            send_as_newer(request)
        case "newer_exit":
            write(id=request["id"], result=run_result("bored"))
        case "newer_error":
            error = {"code": -32000, "message": "Too hot.", "data": {"kind": "overheated", **NEW}}
            write(id=request["id"], error=error)
        case "refuses_notification":
            error = {"code": -32602, "message": "Wrong.", "data": {"kind": "invalid_params"}}
            write(id=None, error=error)
            write(id=request["id"], result=run_result("completed"))
        case "dies_mid_line":
            print('{"jsonrpc": "2.0", "resu', end="", flush=True)
            die()
        case "dies_mid_result":
            die_within_a_result(request)
        case "closes_output":
            os.close(1)
            sys.stdin.read()
            die()
        case "lags":
            write_event(request, "lagged", missed=3)
            write(id=request["id"], result=run_result("completed"))
        case "floods" | "floods_with_deltas":
            flood(request)
        case "late":
            unanswered.append(request)


if BEHAVIOUR == "stubborn":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)

for line in sys.stdin:
    request = json.loads(line)
    match request["method"]:
        case "initialize":
            initialize(request)
        case "create_session":
            while unanswered:
                write(id=unanswered.pop()["id"], result=run_result("completed"))
            write(id=request["id"], result={"id": "s", **NEW})
        case "send":
            send(request)

if BEHAVIOUR == "stubborn":
    signal.pause()
