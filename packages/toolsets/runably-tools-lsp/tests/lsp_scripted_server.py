"""A server for a toy language, in which a line is an error, a warning or a hint if it says so.

Its argument is a JSON script. `on` maps a method to the steps that take the place of the usual
answer, and each message that arrives is appended to the file `log`.
"""

import json
import os
import queue
import subprocess
import sys
import threading
from pathlib import Path

script = json.loads(sys.argv[1])
style = script.get("style", "pull")
documents = {}
inbox = queue.SimpleQueue()


def write(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def send(**fields):
    body = json.dumps({"jsonrpc": "2.0", **fields}).encode()
    write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))


def log(entry):
    with Path(script["log"]).open("a") as file:
        file.write(json.dumps(entry) + "\n")


def problems(uri):
    found = []
    for number, line in enumerate(documents[uri]["text"].split("\n")):
        for word, severity in {"error": 1, "warning": 2, "hint": 4}.items():
            if word in line:
                column = len(line[: line.index(word)].encode("utf-16-le")) // 2
                start = {"line": number, "character": column}
                found.append({"range": {"start": start}, "message": word, "severity": severity})
    return found


def publish(uri, diagnostics, version):
    params = {"uri": uri, "diagnostics": diagnostics}
    if style != "unversioned":
        params["version"] = version
    send(method="textDocument/publishDiagnostics", params=params)


def usual(message):
    method, params = message["method"], message.get("params") or {}
    document = params.get("textDocument", {})
    uri = document.get("uri")
    if method in ("textDocument/didOpen", "textDocument/didChange"):
        documents[uri] = document | params.get("contentChanges", [{}])[0]
        if style in ("push", "unversioned"):
            publish(uri, problems(uri), document["version"])
        elif style == "behind":
            publish(uri, [], document["version"] - 1)
    elif method == "textDocument/didClose" and style != "pull":
        publish(uri, [], None)
    elif method == "initialize":
        capabilities = {"diagnosticProvider": {}} if style == "pull" else {}
        send(id=message["id"], result={"capabilities": capabilities})
    elif method == "textDocument/diagnostic":
        send(id=message["id"], result={"kind": "full", "items": problems(uri)})
    elif method == "exit":
        os._exit(0)
    elif method.startswith("runably/"):
        send(id=message["id"], error={"code": -32601, "message": "Unknown."})
    elif "id" in message:
        send(id=message["id"], result=None)


def perform(step, message):
    match step:
        case "usual":
            usual(message)
        case "close":
            os.close(1)
        case "hang":
            threading.Event().wait()
        case "spawn":
            log({"child": subprocess.Popen(["/bin/sleep", "600"]).pid})
        case {"result": _} | {"error": _}:
            send(id=message["id"], **step)
        case {"method": _}:
            send(**step)
        case {"raw": text}:
            write(text.encode())
        case {"stderr": text, "times": times}:
            print(text * times, file=sys.stderr, flush=True)
        case {"exit": code}:
            os._exit(code)
        case {"once": steps}:
            step["once"] = ["usual"]
            for each in steps:
                perform(each, message)
        case {"when": gate, "then": steps}:
            threading.Thread(target=later, args=(Path(gate), steps, message), daemon=True).start()


def later(gate, steps, message):
    while not gate.exists():
        threading.Event().wait(0.01)
    inbox.put((steps, message))


def listen():
    while header := sys.stdin.buffer.readline():
        while sys.stdin.buffer.readline().strip():
            pass
        message = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
        log(message)
        if "method" in message:
            inbox.put((script.get("on", {}).get(message["method"], ["usual"]), message))


log({"pid": os.getpid(), "environment": dict(os.environ)})
threading.Thread(target=listen, daemon=True).start()
while True:  # It does not leave when its input closes, so it must be stopped.
    steps, message = inbox.get()
    for step in steps:
        perform(step, message)
