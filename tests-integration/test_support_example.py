"""The example support backend, as two processes on PostgreSQL."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import asyncpg
import httpx
import pytest

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parent.parent / "docs/examples/support"
CARD = "4111 1111 1111 1111"
CUSTOMER, MANAGER = "acme-customer", "acme-manager"


class Server:
    def __init__(self, cleanup, url, home):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self._address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            options = "--app-dir", FOLDER, "--fd", str(listener.fileno()), "--log-level", "warning"
            self.process = subprocess.Popen(
                [sys.executable, "-m", "uvicorn", *options, "app:app"],
                env=os.environ
                | {"RUNABLY_DATABASE_URL": url, "RUNABLY_HOME": str(home), "SUPPORT_MODEL": ""},
                pass_fds=[listener.fileno()],
            )
        cleanup.enter_context(self.process)
        cleanup.callback(self.process.kill)
        self._client = cleanup.enter_context(httpx.Client(timeout=120, trust_env=False))

    def __call__(self, method, path, body=None, *, user=CUSTOMER):
        headers = {"authorization": f"Bearer {user}"}
        return self._client.request(method, self._address + path, json=body, headers=headers)

    def run(self, path, user=CUSTOMER, **body):
        """What was streamed, and how it ended."""
        response = self("POST", path, body, user=user).raise_for_status()
        *pieces, end = map(json.loads, response.text.splitlines())
        return "".join(piece["text"] for piece in pieces), end

    def say(self, chat, text, user=CUSTOMER):
        return self.run(f"/chats/{chat}/messages", user, text=text, key=str(hash(text)))


@pytest.fixture
def servers(postgres_url, tmp_path):
    with ExitStack() as cleanup:
        yield [Server(cleanup, postgres_url, tmp_path) for _ in range(2)]


async def all_that_is_stored(url):
    connection = await asyncpg.connect(url)
    try:
        tables = await connection.fetch(
            "SELECT tablename FROM pg_tables WHERE schemaname = 'runably'"
        )
        rows = [await connection.fetch(f"SELECT * FROM runably.{name}") for (name,) in tables]
        refunds = await connection.fetch("SELECT tenant, cents FROM refunds ORDER BY cents")
        return repr([[*row] for table in rows for row in table]), [*map(tuple, refunds)]
    finally:
        await connection.close()


def test_two_processes_serve_two_shops(servers, postgres_url):
    one, two = servers
    rows = [
        {"role": "user", "content": f"I paid with {CARD}."},
        {"role": "assistant", "content": "Thanks."},
    ]
    for server in servers:
        assert server("PUT", "/chats/old", rows).status_code == 204
    assert two.say("old", f"Is my card {CARD}?")[0] == "We have [card] on file."
    said = [message["text"] for message in one("GET", "/chats/old").json()["messages"]]
    assert said == [
        "I paid with [card].",
        "Thanks.",
        "Is my card [card]?",
        "We have [card] on file.",
    ]

    # The browser's tool is asked for by one process, and its result goes to the other.
    _, end = one.say("new", "What is this page?")
    [wait] = end["waits"]
    assert (end["agent"], wait["tool"]) == ("triage", "current_page")
    assert two("POST", "/chats/new/results", {"wait": wait["id"], "value": 7}).status_code == 400
    given = {"wait": wait["id"], "value": {"url": "/cart", "selection": CARD}}
    assert "/cart" in two.run("/chats/new/results", **given)[0]
    assert one("POST", "/chats/new/results", given).status_code == 409

    # A small refund needs only the specialist, and a large one a manager of that shop.
    text, end = one.say("new", "I want 900 cents back.")
    assert (text, end["agent"]) == ("Done: Refunded 900 cents.", "billing")
    [wait] = one.say("new", "And 50000 cents.")[1]["waits"]
    assert one.say("new", "Any news?")[1]["waits"] == [wait]
    one.process.kill()
    decision = {"wait": wait["id"], "allow": True}
    assert (
        two("POST", "/chats/new/results", {"wait": wait["id"], "value": "Yes"}).status_code == 400
    )
    for user, status in (CUSTOMER, 403), ("globex-manager", 404), ("nobody", 401):
        assert two("POST", "/approvals", decision, user=user).status_code == status
    assert two("GET", "/approvals", user=MANAGER).json() == [wait]
    text, end = two.run("/approvals", MANAGER, **decision)
    assert (text, end["agent"]) == ("Done: Refunded 50000 cents.How else can I help?", "billing")
    assert two("POST", "/approvals", decision, user=MANAGER).status_code == 404

    assert two("GET", "/chats").json() == [
        {"chat": "new", "title": "What is this page?", "status": "idle"},
        {"chat": "old", "title": "I paid with [card].", "status": "idle"},
    ]
    assert [line["chat"] for line in two("GET", "/chats?after=new").json()] == ["old"]
    assert two("GET", "/chats/new", user="globex-customer").status_code == 404
    two.say("new", "Hello.", "globex-customer")
    bills = [
        two("GET", "/bill?since=2020-01-01", user=user) for user in (MANAGER, "globex-manager")
    ]
    assert [bill.json()["usage"]["input_tokens"] for bill in bills] == [900, 100]

    stored, refunds = asyncio.run(all_that_is_stored(postgres_url))
    assert refunds == [("acme", 900), ("acme", 50000)]
    assert ("[card]" in stored, CARD in stored, "4242 4242" in stored) == (True, False, False)
