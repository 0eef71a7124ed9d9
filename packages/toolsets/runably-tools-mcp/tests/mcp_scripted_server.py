"""A server of the 2025 protocol that misbehaves on request. It starts in milliseconds.

Its only argument is a folder. It reads `plan.json` there as it starts, and logs what it is sent.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from queue import Queue

NO_SUCH_METHOD = {"error": {"code": -32601, "message": "No such method"}}


def text(words):
    return {"result": {"content": [{"type": "text", "text": words}]}}


class Scripted:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.plan = json.loads((self.folder / "plan.json").read_text())
        self.tools = self.plan.get("tools", ["do"])
        self.questions = {}
        self.deaf = False

    def handle(self, message, send):
        with (self.folder / "log").open("a") as log:
            log.write(json.dumps(message | {"pid": os.getpid()}) + "\n")
        if "method" not in message:
            self.questions[message["id"]].put(message)
        elif "id" in message and not self.deaf:
            method, params = message["method"], message.get("params", {})
            if reply := self.plan.get(method) or self.answer(method, params, send):
                send({"id": message["id"]} | reply)

    def answer(self, method, params, send):
        if method == "server/discover" and self.plan.get("intolerant"):
            os._exit(1)
        if method == "initialize":
            abilities = self.plan.get("abilities", {"tools": {"listChanged": True}})
            about = {"protocolVersion": "2025-11-25", "capabilities": abilities}
            return {"result": about | {"serverInfo": {"name": "scripted", "version": "1"}}}
        if method == "tools/list":
            start = int(params.get("cursor", 0))
            end = start + self.plan.get("page", 100)
            tools = [{"name": t} if isinstance(t, str) else t for t in self.tools[start:end]]
            more = end < len(self.tools) or self.plan.get("endless")
            return {"result": {"tools": tools} | ({"nextCursor": str(end)} if more else {})}
        if method == "tools/call":
            return self.call(params, send, **params.get("arguments", {}))
        return NO_SUCH_METHOD

    def call(self, params, send, act="echo", value=None):
        match act:
            case "echo":
                return text(params["name"])
            case "reply":
                return value
            case "huge":
                return text("x" * value)
            case "surroundings":
                return text(json.dumps({"env": dict(os.environ), "cwd": str(Path.cwd())}))
            case "retool":
                self.tools = value
                send({"method": "notifications/tools/list_changed"})
            case "retool quietly":
                self.tools = value
            case "progress":
                for step in value:
                    token = {"progressToken": params["_meta"]["progressToken"]}
                    send({"method": "notifications/progress", "params": token | step})
            case "ask" | "ask and go":
                key = f"question {len(self.questions)}"
                self.questions[key] = Queue()
                send({"id": key, "method": "elicitation/create", "params": value})
                if act == "ask":
                    return text(json.dumps(self.questions[key].get()["result"]))
                self.call(params, send, "wait")
            case "wait":
                while not (self.folder / "go").exists():
                    time.sleep(0.01)
            case "hang":
                self.deaf = bool(value)
                return None
            case "noise":
                os.write(1, b"banner \xff\n{}\n" + b"[" * 100_000 + b"\n")
                os.write(2, b"chatter\n" * 300_000)
            case "child":
                nap = [sys.executable, "-ISc", "import time; time.sleep(600)"]
                return text(str(subprocess.Popen(nap).pid))
            case "die":
                os.write(2, os.path.expandvars(value or "").encode())
                os.kill(os.getpid(), signal.SIGKILL)
        return text("done")


def main():
    server = Scripted(sys.argv[1])
    writing = threading.Lock()

    def send(message):
        with writing:
            print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)

    if server.plan.get("stubborn"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if words := server.plan.get("crash"):
        sys.exit(words)
    server.deaf = server.plan.get("deaf", False)
    for line in sys.stdin:
        threading.Thread(target=server.handle, args=(json.loads(line), send), daemon=True).start()
    if server.plan.get("stubborn"):
        time.sleep(600)


if __name__ == "__main__":
    main()
