"""A loopback server that speaks all six dialects, and refuses what the real providers refuse."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import strict_anthropic
import strict_chat
import strict_cohere
import strict_converse
import strict_gemini
import strict_responses

DIALECTS = (
    strict_anthropic,
    strict_chat,
    strict_cohere,
    strict_converse,
    strict_gemini,
    strict_responses,
)

MODELS = [
    "anthropic/claude-fable-5-1",
    "openai/gpt-5.5",
    "google/gemini-3.5-flash",
    "cohere/command-a-reasoning-08-2025",
    "deepseek/deepseek-v4-pro",
    "bedrock/global.anthropic.claude-fable-5-1",
    "bedrock/us.meta.llama4-maverick-17b-instruct-v1:0",
]
"""One for each dialect that it speaks, and two for Converse."""


class StrictServer(ThreadingHTTPServer):
    """`replies` holds what to say next: the arguments of a dialect's `reply`, or a status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies, self.requests, self.refusals = [], [], []
        self.paths = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append((headers, body))
        dialect = next(each for each in DIALECTS if re.search(each.PATH, self.path))
        flavour = {"provider": "deepseek"} if "deepseek" in body.get("model", "") else {}
        if dialect is strict_converse:
            flavour = {"model": self.path}
        self.server.paths.append(self.path)
        if refusal := dialect.refusal(headers, body, **flavour):
            self.server.refusals.append(refusal)
            return self.answer(400, json.dumps({"error": {"message": refusal}}).encode())
        reply = self.server.replies.pop(0) if self.server.replies else {"text": "Done."}
        if isinstance(reply, int):
            return self.answer(reply, b'{"error": {"message": "Scripted."}}')
        content = {"reasoning": None, "text": None, "calls": [], **reply}
        share = content.pop("share", 1)
        stream = dialect.reply(body, **content, **flavour)
        return self.answer(200, stream[: int(len(stream) * share)])

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
