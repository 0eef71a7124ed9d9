"""A loopback models.dev, and the catalogs that read it."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from runably_catalog import ModelsDevCatalog
from runably_models import ModelRef
from runably_provider_mock import FakeClock

DAY = 24 * 3600
SMALL = ModelRef("acme", "small")


def row(**fields):
    return {
        "name": "Small",
        "cost": {"input": 1, "output": 2},
        "limit": {"context": 1000, "output": 100},
        "modalities": {"input": ["text"]},
        "reasoning": False,
        "tool_call": True,
        **fields,
    }


def priced(dollars):
    return {"small": row(cost={"input": dollars, "output": dollars})}


class Site(ThreadingHTTPServer):
    daemon_threads = False

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = folder
        self.url = f"http://127.0.0.1:{self.server_port}/api.json"
        self.clock = FakeClock()
        self.requests = []
        self.asked = threading.Event()
        self.open = threading.Event()
        self.open.set()
        self.status = 200
        self.headers = {}
        self.publish(acme=priced(1))

    def publish(self, **providers):
        document = {name: {"models": models} for name, models in providers.items()}
        self.body = json.dumps(document).encode()

    def catalog(self, **options):
        """A new object each time, as a web request would make."""
        options = {"folder": self.folder, "url": self.url, "clock": self.clock, **options}
        return ModelsDevCatalog(**options)

    async def load(self, **providers):
        self.publish(**providers)
        await self.catalog().refresh()
        return self.catalog()

    async def price(self, **options):
        """What a lookup says now. Any refresh that it starts has ended when this returns."""
        info = await self.catalog(**options).lookup(SMALL)
        await asyncio.to_thread(settle)
        return info and info.price.input

    async def process(self, body):
        """Run `body` in a new interpreter. It must end cleanly; returns what it printed."""
        python = (sys.executable, "-W", "error", "-c", _PRELUDE + body)
        command = (*python, self.folder, self.url, str(self.clock.now()))
        child = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
        assert (child.returncode, child.stderr) == (0, ""), child.stderr
        return child.stdout.strip()


_PRELUDE = """
import asyncio, os, pathlib, sys, threading, types
from runably_catalog import CatalogError, ModelsDevCatalog
from runably_models import ModelRef
folder = pathlib.Path(sys.argv[1])
clock = types.SimpleNamespace(now=lambda: float(sys.argv[3]))
catalog = ModelsDevCatalog(folder, url=sys.argv[2], clock=clock)
def lookup():
    return asyncio.run(catalog.lookup(ModelRef("acme", "small")))
def settle():
    for thread in threading.enumerate():
        if thread.name == "runably-catalog":
            thread.join()
"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.requests.append(self.headers)
        site.asked.set()
        site.open.wait()
        with suppress(ConnectionError):
            self.send_response(site.status)
            for name, value in {"Content-Length": len(site.body), **site.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(site.body)

    def log_message(self, *_):
        pass


def settle():
    for thread in threading.enumerate():
        if thread.name == "runably-catalog":
            thread.join()


@pytest.fixture(name="site")
def site_fixture(tmp_path, monkeypatch):
    monkeypatch.delenv("RUNABLY_OFFLINE")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Site(tmp_path / "home" / "catalog") as site:
        serving = threading.Thread(target=site.serve_forever, args=(0.01,))
        serving.start()
        yield site
        site.open.set()
        settle()
        site.shutdown()
        serving.join()
