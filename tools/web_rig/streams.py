"""Hold many replies open on one worker, and give its memory and CPU."""

import asyncio
import json
import multiprocessing
import os
import resource
import socket
import time
from pathlib import Path

from web_rig import shop

_WORD = b'"text-delta"'


class _Reader(asyncio.Protocol):
    def __init__(self) -> None:
        self.words = 0
        self.open = True
        self.streaming = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self.words += data.count(_WORD)
        if self.words:
            self.streaming.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.open = False
        self.streaming.set()


def _used(process: int) -> tuple[float, float]:
    """Seconds of CPU, and MiB of resident memory."""
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[21]) * resource.getpagesize() / 2**20


async def _open(port: int, user: int) -> tuple[asyncio.Transport, _Reader]:
    message = {"id": "u", "role": "user", "parts": [{"type": "text", "text": "Talk."}]}
    body = json.dumps({"id": "chat", "messages": [message]})
    loop = asyncio.get_running_loop()
    transport, reader = await loop.create_connection(_Reader, "127.0.0.1", port)
    transport.write(
        f"POST /api/chat HTTP/1.1\r\nhost: localhost\r\nauthorization: user-{user}\r\n"
        f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
    )
    await reader.streaming.wait()
    return transport, reader


async def measure(count: int, pause: float, seconds: float) -> str:
    """Each stream is one user's own run, on the store in memory. It gives a table's row."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        context = multiprocessing.get_context("spawn")
        worker = context.Process(target=shop.talking_worker, args=(listener, pause))
        worker.start()
        assert worker.pid
        port, streams = listener.getsockname()[1], list[tuple[asyncio.Transport, _Reader]]()
        try:
            streams.append(await _open(port, -1))  # So that what loads on first use has loaded.
            _, idle = _used(worker.pid)
            for first in range(0, count, 100):
                users = range(first, min(first + 100, count))
                streams += await asyncio.gather(*(_open(port, user) for user in users))
            began, (cpu_before, _) = time.monotonic(), _used(worker.pid)
            words = -sum(reader.words for _, reader in streams)
            await asyncio.sleep(seconds)
            words += sum(reader.words for _, reader in streams)
            took, (cpu, memory) = time.monotonic() - began, _used(worker.pid)
            still_open = sum(reader.open for _, reader in streams[1:])
        finally:
            worker.kill()
            worker.join()
            for transport, _ in streams:
                transport.abort()
    cpu -= cpu_before
    return (
        f"| {still_open:,} | {words / took:,.0f} | {cpu / took:.0%} | "
        f"{cpu / max(words, 1) * 1e6:,.0f} µs | {memory:,.0f} MiB | "
        f"{(memory - idle) * 1024 / count:,.0f} KiB |"
    )
