"""What a correct run of each workload does, and the figures that are taken from it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Work:
    """The defaults are one request and a 20-delta answer."""

    requests: int = 1
    results_seen: int = 0  # intact tool results, summed over all requests
    chat_seen: int = 0  # the questions and answers of a chat, summed likewise
    tool_calls: int = 0
    key_chars: int = 0
    text_chars: int = 100


def _loop(turns: int, times: int = 1) -> Work:
    counts = (turns + 1, turns * (turns + 1) // 2, 0, turns, 12 * turns, 100)
    return Work(*(count * times for count in counts))


def _chat(exchanges: int) -> Work:
    """A process's first message, and then the ten that are averaged."""
    sent = sum(2 * before + 1 for before in range(exchanges, exchanges + 11))
    return Work(requests=11, chat_seen=sent, text_chars=1100)


EXPECTED = {
    "cold": Work(),
    "stream": Work(text_chars=100_000),
    "paced": Work(text_chars=10_000),
    "loop50": _loop(50),
    "loop500": _loop(500),
    "bigargs": Work(requests=2, results_seen=1, tool_calls=1, key_chars=204_800),
    "fanout": _loop(5, times=200),
    "durable": _loop(200),
    "crash": _loop(20),
    "eager": Work(requests=2, results_seen=2, tool_calls=2, key_chars=153),
    "chat10": _chat(10),
    "chat1000": _chat(1000),
}


@dataclass(frozen=True)
class Figure:
    workload: str
    unit: str
    field: str
    scale: float = 1

    @property
    def title(self) -> str:
        return f"`{self.workload}` {self.unit}"


CPU = {
    figure.workload: figure
    for figure in [
        Figure("cold", "CPU ms", "process_cpu_s", 1e3),
        Figure("stream", "µs/delta", "cpu_s", 1e6 / 20_000),
        Figure("paced", "µs/delta", "cpu_s", 1e6 / 2_000),
        Figure("loop50", "ms/turn", "cpu_s", 1e3 / 51),
        Figure("loop500", "ms/turn", "cpu_s", 1e3 / 501),
        Figure("bigargs", "ms", "cpu_s", 1e3),
        Figure("fanout", "ms/turn", "cpu_s", 1e3 / 1_200),
        Figure("durable", "ms/turn", "cpu_s", 1e3 / 201),
        Figure("chat10", "ms/message", "cpu_s", 1e3 / 10),
        Figure("chat1000", "ms/message", "cpu_s", 1e3 / 10),
    ]
}
FANOUT_MEMORY = Figure("fanout", "RSS MB", "rss_mb")
PEAK_MEMORY = [Figure("cold", "RSS MB", "rss_mb"), FANOUT_MEMORY]
COLD_WALL = Figure("cold", "wall ms", "process_wall_s", 1e3)
STORE_SIZE = Figure("durable", "disk MB", "disk_bytes", 1e-6)
KEPT = Figure("crash", "kept of 20", "recovered")
FIRST_MESSAGE = Figure("chat1000", "first message, ms", "first_cpu_s", 1e3)
EAGER_WALL = Figure("eager", "wall s", "wall_s")
FIGURES = sorted(
    [*CPU.values(), COLD_WALL, *PEAK_MEMORY, STORE_SIZE, KEPT, EAGER_WALL, FIRST_MESSAGE],
    key=lambda figure: list(EXPECTED).index(figure.workload),
)
