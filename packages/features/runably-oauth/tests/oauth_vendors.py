"""The four vendors on one loopback port, each refusing what its flow's rules refuse."""

import asyncio
import base64
import functools
import hashlib
import json
import secrets
import time
import uuid
from urllib.parse import urlencode

from aiohttp import web
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

CLIENT_ID = "granted-client"
CLIENT_SECRET = "SECRET-of-the-client"
PLAN_SCOPE = "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct"
DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
FORM = "application/x-www-form-urlencoded"


@functools.cache
def signing_key(which="published"):
    return RSAKey.generate_key(2048, {"kid": "one"})


class RefusalError(Exception):
    pass


def demand(condition, error="invalid_request"):
    if not condition:
        raise RefusalError(error)


def has(fields, **wanted):
    return all(fields.get(name) == value for name, value in wanted.items())


class Vendors:
    """Every secret that it hands out starts with SECRET, so that a leak is easy to look for."""

    def __init__(self, clock):
        self.clock = clock
        self.base = ""
        self.requests = []  # (path, fields)
        self.faults = {}  # A path's next answers, in place of the real ones.
        self.codes = {}
        self.access_tokens = set()
        self.refresh_tokens = {}
        self.refreshes = 0
        self.rotated = asyncio.Event()
        self.may_answer = asyncio.Event()
        self.may_answer.set()
        self.token_reply = {}  # Overrides. A None takes the field out.
        self.callback = {}
        self.claims = {}
        self.signed_with = "published"
        self.registered = []
        self.standing = {"allowedTiers": [{"id": "other"}, {"id": "free-tier", "isDefault": True}]}
        self.onboarding_polls = 3
        self.device_answers = ["authorization_pending"]
        self.device_interval = 5
        self.last_poll = None
        self.proxy_ep = "proxy.individual.githubcopilot.com"
        self.replies = []  # The events of a model's next replies.

    def app(self):
        app = web.Application(middlewares=[self.observe])
        app.add_routes(
            [
                web.get("/claude/oauth/authorize", self.claude_authorize),
                web.post("/claude_platform/v1/oauth/token", self.claude_token),
                web.get("/anthropic_api/api/oauth/profile", self.claude_profile),
                web.get("/openai_auth/api/accounts/authorize", self.plan_authorize),
                web.post("/openai_auth/api/accounts/oauth/token", self.plan_token),
                web.get("/openai_auth/oauth/authorize", self.codex_authorize),
                web.post("/openai_auth/oauth/token", self.codex_token),
                web.get("/openai_auth/.well-known/jwks.json", self.jwks),
                web.get("/google_accounts/o/oauth2/v2/auth", self.google_authorize),
                web.post("/google_oauth/token", self.google_token),
                web.post("/code_assist/v1internal:loadCodeAssist", self.load_code_assist),
                web.post("/code_assist/v1internal:onboardUser", self.onboard_user),
                web.post("/github/login/device/code", self.device_code),
                web.get("/github/login/oauth/authorize", self.github_authorize),
                web.post("/github/login/oauth/access_token", self.github_token),
                web.get("/forwarder", self.forward),
                web.get("/github_api/copilot_internal/v2/token", self.copilot_token),
                web.post("/copilot_api/chat/completions", self.model),
                web.post("/copilot_api/responses", self.model),
                web.post("/anthropic_api/v1/messages", self.model),
                web.post("/openai_api/v1/responses", self.model),
                web.post("/chatgpt/backend-api/codex/responses", self.model),
                web.post("/code_assist/v1internal:streamGenerateContent", self.model),
            ]
        )
        return app

    def sent_to(self, ending):
        return [fields for path, fields in self.requests if path.endswith(ending)]

    @web.middleware
    async def observe(self, request, handler):
        self.requests.append((request.path, await self.fields(request)))
        if self.faults.get(request.path):
            return self.faults[request.path].pop(0)
        try:
            answer = await handler(request)
        except RefusalError as refusal:
            (error,) = refusal.args
            status = 401 if error == "invalid_token" else 400
            status = 200 if request.path.startswith("/github/") else status
            return web.json_response({"error": error}, status=status)
        return web.json_response(answer) if isinstance(answer, dict) else answer

    async def fields(self, request, content_type=None):
        demand(content_type in (None, request.content_type))
        if request.content_type == "application/json":
            return await request.json()
        return dict(await request.post() or request.query)

    # What all flows share.

    def authorize(self, query, **expected):
        demand(has(query, response_type="code", code_challenge_method="S256", **expected))
        demand(len(query["code_challenge"]) == 43 and len(query["state"]) >= 32)
        code = f"SECRET/code+{secrets.token_hex(8)}"
        self.codes[code] = dict(query)
        return code

    def redirect(self, query, code, **extra):
        answer = {"code": code, "state": query["state"], **extra, **self.callback}
        answer = {name: value for name, value in answer.items() if value is not None}
        return web.Response(
            status=302, headers={"location": f"{query['redirect_uri']}?{urlencode(answer)}"}
        )

    def redeem(self, fields):
        demand(fields["grant_type"] == "authorization_code", "unsupported_grant_type")
        asked = self.codes.pop(fields["code"], None)
        demand(asked, "invalid_grant")
        verifier = fields["code_verifier"]
        demand(len(base64.urlsafe_b64decode(verifier + "==")) == 64)
        digest = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
        demand(digest.rstrip(b"=").decode() == asked["code_challenge"], "invalid_grant")
        demand(has(fields, client_id=asked["client_id"], redirect_uri=asked["redirect_uri"]))
        return asked

    def issue(self, client_id, **extra):
        reply = {
            "access_token": f"SECRET-access-{secrets.token_hex(8)}",
            "refresh_token": f"SECRET-refresh-{secrets.token_hex(8)}",
            "expires_in": 3600,
            "token_type": "Bearer",
            **extra,
            **self.token_reply,
        }
        self.access_tokens.add(reply["access_token"])
        self.refresh_tokens[reply["refresh_token"]] = client_id
        return {name: value for name, value in reply.items() if value is not None}

    async def rotate(self, fields):
        """A refresh token that comes a second time signs the user out."""
        self.refreshes += 1
        client_id = self.refresh_tokens.pop(fields["refresh_token"], None)
        if client_id != fields["client_id"]:
            self.refresh_tokens.clear()
            self.access_tokens.clear()
            raise RefusalError("invalid_grant")
        reply = self.issue(client_id)
        self.rotated.set()
        await self.may_answer.wait()
        return reply

    def demand_bearer(self, request):
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        demand(token in self.access_tokens, "invalid_token")

    # Claude.

    async def claude_authorize(self, request):
        redirect_uri = f"{self.base}/claude_platform/oauth/code/callback"
        query = request.query
        code = self.authorize(query, code="true", client_id=CLIENT_ID, redirect_uri=redirect_uri)
        demand({"user:profile", "user:inference"} <= {*query["scope"].split()}, "invalid_scope")
        return web.Response(text=f"{code}#{query['state']}")

    async def claude_token(self, request):
        fields = await self.fields(request, "application/json")
        if fields["grant_type"] == "refresh_token":
            return await self.rotate(fields)
        demand(self.redeem(fields)["state"] == fields["state"])
        return self.issue(CLIENT_ID)

    async def claude_profile(self, request):
        self.demand_bearer(request)
        demand(request.headers["anthropic-beta"] == "oauth-2025-04-20")
        return {"account": {"uuid": "claude-account"}}

    # ChatGPT.

    async def plan_authorize(self, request):
        query = dict(request.query)
        demand(has(query, scope=PLAN_SCOPE, resource=f"{self.base}/openai_api/v1"))
        demand(query["redirect_uri"].startswith("http://127.0.0.1:"))
        demand(query["redirect_uri"].endswith("/auth/callback") and len(query["nonce"]) >= 32)
        demand(uuid.UUID(query["ext_agent_host_id"]).urn == query["ext_agent_host_id"])
        if query["client_id"] != "dynamic_agent_client":
            demand(query["client_id"] in self.registered and "agent_name_hint" not in query)
            return self.redirect(query, self.authorize(query))
        demand(query["agent_name_hint"] == "Runably")
        query["client_id"] = f"oaiapp_{len(self.registered)}"
        self.registered.append(query["client_id"])
        return self.redirect(query, self.authorize(query), client_id=query["client_id"])

    async def plan_token(self, request):
        fields = await self.fields(request, FORM)
        resources = (f"{self.base}/openai_api/v1", "https://api.openai.com/v1")
        demand(fields["resource"] in resources, "invalid_target")
        if fields["grant_type"] == "refresh_token":
            return await self.rotate(fields)
        asked = self.redeem(fields)
        return self.issue(asked["client_id"], id_token=self.id_token(asked), scope=PLAN_SCOPE)

    async def codex_authorize(self, request):
        query = request.query
        demand(query["redirect_uri"].startswith("http://localhost:"))
        demand(has(query, originator="runably", id_token_add_organizations="true"))
        scope = "openid profile email offline_access"
        return self.redirect(query, self.authorize(query, client_id=CLIENT_ID, scope=scope))

    async def codex_token(self, request):
        fields = await self.fields(request, FORM)
        if fields["grant_type"] == "refresh_token":
            return await self.rotate(fields)
        return self.issue(CLIENT_ID, id_token=self.id_token(self.redeem(fields)))

    def id_token(self, asked):
        claims = {
            "iss": f"{self.base}/openai_auth",
            "aud": [asked["client_id"]],
            "sub": "chatgpt-user",
            "iat": int(time.time()),
            "exp": int(time.time()) + 3600,
            "nonce": asked.get("nonce"),
            "https://api.openai.com/auth": {"chatgpt_account_id": "chatgpt-account"},
            **self.claims,
        }
        claims = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode({"alg": "RS256", "kid": "one"}, claims, signing_key(self.signed_with))

    async def jwks(self, request):
        return KeySet([signing_key("published")]).as_dict(private=False)

    # Gemini Code Assist.

    async def google_authorize(self, request):
        query = request.query
        demand("https://www.googleapis.com/auth/cloud-platform" in query["scope"].split())
        demand(query["redirect_uri"].endswith("/oauth2callback"))
        return self.redirect(query, self.authorize(query, client_id=CLIENT_ID))

    async def google_token(self, request):
        fields = await self.fields(request, FORM)
        demand(fields.get("client_secret") == CLIENT_SECRET, "invalid_client")
        if fields["grant_type"] == "refresh_token":
            return await self.rotate(fields)
        offline = has(self.redeem(fields), access_type="offline", prompt="consent")
        return self.issue(CLIENT_ID) if offline else self.issue(CLIENT_ID, refresh_token=None)

    async def load_code_assist(self, request):
        self.demand_bearer(request)
        return self.standing

    async def onboard_user(self, request):
        self.demand_bearer(request)
        fields = await request.json()
        demand(self.sent_to(":loadCodeAssist"))
        free = fields["tierId"] == "free-tier"
        demand(not (free and "cloudaicompanionProject" in fields), "FAILED_PRECONDITION")
        self.onboarding_polls -= 1
        if self.onboarding_polls:
            return {"name": "operations/1"}
        project = {"cloudaicompanionProject": {"id": "managed-project"}} if free else {}
        return {"done": True, "response": project}

    # GitHub Copilot.

    async def device_code(self, request):
        demand(has(await self.fields(request, FORM), client_id=CLIENT_ID, scope="read:user"))
        self.last_poll = self.clock.now()
        return {
            "device_code": "SECRET-device",
            "user_code": "ABCD-1234",
            "verification_uri": f"{self.base}/github/login/device",
            "interval": self.device_interval,
        }

    async def github_authorize(self, request):
        query, forwarder = request.query, f"{self.base}/forwarder"
        code = self.authorize(query, client_id=CLIENT_ID, redirect_uri=forwarder, scope="read:user")
        return self.redirect(query, code)

    async def forward(self, request):
        onward = f"{request.query['state']}&{urlencode(request.query)}"
        return web.Response(status=302, headers={"location": onward})

    async def github_token(self, request):
        fields = await self.fields(request, FORM)
        demand(request.headers["accept"] == "application/json")
        if fields["grant_type"] == DEVICE_GRANT:
            demand(has(fields, client_id=CLIENT_ID, device_code="SECRET-device"))
            demand(self.clock.now() - self.last_poll >= self.device_interval, "polled_too_soon")
            self.last_poll = self.clock.now()
            if self.device_answers:
                answer = self.device_answers.pop(0)
                self.device_interval += 5 * (answer == "slow_down")
                raise RefusalError(answer)
        else:
            self.redeem(fields)
        return {"access_token": "SECRET-github", "token_type": "bearer", "scope": "read:user"}

    async def copilot_token(self, request):
        demand(request.headers["authorization"] == "Bearer SECRET-github", "invalid_token")
        demand(request.headers["editor-version"].startswith("Runably/"))
        token = f"tid=SECRET-{secrets.token_hex(8)};proxy-ep={self.proxy_ep};sku=x:00"
        self.access_tokens.add(token)
        return {"token": token, "expires_at": int(self.clock.now()) + 1800}

    # Every subscription's models.

    async def model(self, request):
        self.demand_bearer(request)
        hello = [{"choices": [{"delta": {"content": "Hello."}, "finish_reason": "stop"}]}]
        events = self.replies.pop(0) if self.replies else hello
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        return web.Response(text=body, content_type="text/event-stream")
