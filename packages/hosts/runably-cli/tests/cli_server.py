"""A Chat Completions server on the loopback interface, whose replies a test scripts."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 10,
    "prompt_tokens_details": {"cached_tokens": 40},
    "completion_tokens_details": {"reasoning_tokens": 3},
}
BREAK_OFF = object()


def call(name, /, **arguments):
    return name, arguments


def scripted(name, /, **arguments):
    """A call, as a scenario file has it."""
    return {"type": "tool_call", "name": name, "arguments": arguments}


def edit(old="Helo", new="Hello", path="README.md"):
    return call("edit", path=path, old_string=old, new_string=new)


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        self.pages = {}
        """JSON to give for other paths."""
        self.visits = []
        self.requests = []
        self.keys = []
        self.replies = []
        self._gates = []
        self._thread = threading.Thread(target=self.serve_forever, args=[0.01])
        self._thread.start()

    def reply(self, *steps):
        """Queue a reply of text, calls, raw deltas and gates, or one that is an HTTP status."""
        self.replies.append(steps)
        return self

    def gate(self):
        """A step at which the reply stalls until it is set."""
        self._gates.append(threading.Event())
        return self._gates[-1]

    def tool_results(self):
        return [each["content"] for each in self.requests[-1]["messages"] if each["role"] == "tool"]

    def stop(self):
        for gate in self._gates:
            gate.set()
        self.shutdown()
        self._thread.join()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self, body=b""):
        self.server.visits.append((self.path, body.decode()))
        page = self.server.pages.get(self.path)
        self.send_response(200 if page else 404)
        self.end_headers()
        self.wfile.write(json.dumps(page).encode())

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path in server.pages:
            self.do_GET(body)
            return
        server.requests.append(json.loads(body))
        server.keys.append(self.headers["Authorization"])
        steps = server.replies.pop(0) if server.replies else (400, "No reply is scripted.")
        with suppress(ConnectionError):
            if isinstance(steps[0], int):
                self._refuse(*steps)
            else:
                self._stream(steps)

    def _refuse(self, status, message):
        self.send_response(status)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps({"error": {"message": message}}).encode())

    def _stream(self, steps):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        calls = 0
        for step in steps:
            match step:
                case str():
                    self._send({"content": step})
                case dict():
                    self._send(step)
                case (name, arguments):
                    function = {"name": name, "arguments": json.dumps(arguments)}
                    whole = {"index": calls, "id": f"call_{calls}", "function": function}
                    self._send({"tool_calls": [whole]})
                    calls += 1
                case threading.Event():
                    step.wait()
                case _:
                    return
        self._send({}, "tool_calls" if calls else "stop", USAGE)
        self.wfile.write(b"data: [DONE]\n\n")

    def _send(self, delta, finish=None, usage=None):
        chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], "usage": usage}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def log_message(self, *_):
        pass
