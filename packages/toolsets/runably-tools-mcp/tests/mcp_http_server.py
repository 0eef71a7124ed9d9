"""The scripted server over HTTP on loopback, which is also its own OAuth issuer."""

import base64
import hashlib
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from mcp_scripted_server import Scripted


class HttpServer(ThreadingHTTPServer):
    def __init__(self, folder, *, oauth=False, streams=True):
        super().__init__(("127.0.0.1", 0), Handler)
        self.scripted = Scripted(folder)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/mcp"
        self.oauth = oauth
        self.streams = streams
        self.session = "first"
        self.status = None
        self.more_headers = {}
        self.headers_seen = []
        self.grants = []
        self.token = None
        self.challenge = None
        self.consents = True
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def reply(self, status, body=None, headers=()):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        if body is not None:
            self.wfile.write(json.dumps(body).encode())

    def do_DELETE(self):
        self.reply(200)

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        if url.path.startswith("/.well-known/oauth-protected-resource"):
            self.reply(200, {"resource": server.url, "authorization_servers": [server.origin]})
        elif url.path == "/.well-known/oauth-authorization-server":
            paths = {"authorization": "authorize", "token": "token", "registration": "register"}
            about = {f"{name}_endpoint": f"{server.origin}/{path}" for name, path in paths.items()}
            about |= {"issuer": server.origin, "response_types_supported": ["code"]}
            self.reply(200, about | {"code_challenge_methods_supported": ["S256"]})
        elif url.path == "/authorize":
            query = dict(parse_qsl(url.query))
            server.challenge = query["code_challenge"]
            verdict = {"code": "the-code"} if server.consents else {"error": "access_denied"}
            back = f"{query['redirect_uri']}?{urlencode(verdict | {'state': query['state']})}"
            self.reply(302, headers={"Location": back})
        else:
            self.reply(405)

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/register":
            return self.reply(201, json.loads(body) | {"client_id": "registered"})
        if self.path == "/token":
            return self.grant(dict(parse_qsl(body.decode())))
        server.headers_seen.append(self.headers)
        if server.status:
            return self.reply(server.status)
        if server.oauth and self.headers["Authorization"] != f"Bearer {server.token}":
            where = f"{server.origin}/.well-known/oauth-protected-resource/mcp"
            return self.reply(401, {}, {"WWW-Authenticate": f'Bearer resource_metadata="{where}"'})
        if self.headers["Mcp-Session-Id"] not in (None, server.session):
            return self.reply(404)
        return self.serve(json.loads(body))

    def serve(self, message):
        server = self.server
        if not ("id" in message and "method" in message):
            server.scripted.handle(message, None)
            return self.reply(202)
        kind = "text/event-stream" if server.streams else "application/json"
        headers = {"Content-Type": kind, "Mcp-Session-Id": server.session}
        self.reply(200, headers=headers | server.more_headers)

        def send(outgoing):
            line = json.dumps({"jsonrpc": "2.0"} | outgoing)
            self.wfile.write((f"data: {line}\n\n" if server.streams else line).encode())

        if message.get("params", {}).get("arguments") == {"act": "vanish"}:
            self.wfile.write(b"id: resumable\nretry: 1\ndata:\n\n")
            server.scripted.handle(message, lambda _: None)
            return server.stop()
        return server.scripted.handle(message, send)

    def grant(self, form):
        server, kind = self.server, form["grant_type"]
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        basic = "Basic " + base64.b64encode(b"robot:robots-secret").decode()
        valid = {
            "authorization_code": base64.urlsafe_b64encode(digest).decode()[:-1]
            == server.challenge,
            "refresh_token": form.get("refresh_token") == f"refresh-{len(server.grants)}",
            "client_credentials": form.get("client_secret") == "robots-secret"
            or self.headers["Authorization"] == basic,
        }
        if not valid[kind]:
            return self.reply(400, {"error": "invalid_grant"})
        server.grants.append(kind)
        server.token = f"access-{len(server.grants)}"
        tokens = {"access_token": server.token, "refresh_token": f"refresh-{len(server.grants)}"}
        return self.reply(200, tokens | {"token_type": "Bearer", "expires_in": 3600})
