"""Runs each feature through each interface, checks the work, and draws the table."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from unittest.mock import patch

import msgspec
from beyond.rig import WrongWorkError, in_new_process, own_home, require
from record import Section, machine, python
from servers.plans import ANSWER, Reply
from servers.process import Server, running
from verdicts import Verdict, change, markdown, number

from runably_sdk import ExitReason, RunablyError, RunablySDK, from_openai, new_conversation_id
from wide.application import Settings, masked
from wide.features import FEATURES, Feature, history, notes
from wide.interfaces import INTERFACES, Interface, ThroughCommand, Trial

FAILED = "failed"

_SAMPLES, _ENOUGH_SECONDS = 3, 0.3
_MOST_GROWTH, _MOST_OVER_THE_SDK = 15, 3
_PNG = b"\x89PNG\r\n\x1a\n"

_Column = dict[str, tuple[float, ...]]
"""For each feature, milliseconds of CPU at its usual size and at ten times that.

A feature that failed has no figures.
"""


def run(names: Sequence[str], interfaces: Sequence[str], *, quick: bool) -> Section:
    columns: dict[str, _Column] = {}
    for name in interfaces:
        start = time.monotonic()
        with ExitStack() as stack:
            server, settings = _prepare(name, stack)
            try:
                columns[name] = in_new_process(
                    partial(_column, name, server, settings, names, quick)
                )
            except WrongWorkError as error:
                sys.exit(f"{name}: {error}")
        print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
    rows = [
        [
            f"`{name}`",
            f"{_size(FEATURES[name], quick):,} {FEATURES[name].unit}",
            *(_cell(column.get(name)) for column in columns.values()),
        ]
        for name in names
    ]
    table = markdown(["Feature", "Usual size", *columns], rows)
    return Section(f"Measured on {machine()}, with {python()}.\n\n{table}", list(_gaps(columns)))


def _cell(figures: tuple[float, ...] | None) -> str:
    return "" if figures is None else " / ".join(map(number, figures)) or FAILED


def _gaps(columns: dict[str, _Column]) -> Iterator[Verdict]:
    """A fleet and the command have fixed costs of their own, so only their growth is judged."""
    for interface, column in columns.items():
        for name, figures in column.items():
            if len(figures) < 2:
                continue
            usual, large = figures
            what = f"`{name}` through {interface}"
            if large > _MOST_GROWTH * usual:
                yield Verdict(what, change(usual, large, "ms"), f"at most {_MOST_GROWTH}", False)
            _, sdk = columns.get("sdk", column)[name] or figures
            if large > _MOST_OVER_THE_SDK * sdk and interface not in ("fleet", "command"):
                figure = f"{large / sdk:.1f} times the SDK"
                yield Verdict(what, figure, f"at most {_MOST_OVER_THE_SDK}", False)


def _size(feature: Feature, quick: bool) -> int:
    return min(feature.usual, 3) if quick else feature.usual


def _prepare(interface: str, stack: ExitStack) -> tuple[Server, Settings]:
    home = stack.enter_context(own_home())
    server = stack.enter_context(running("plans"))
    database = str(home / "runably.db")
    if interface == "tls":
        import trustme

        authority, chain = trustme.CA(), home / "server.pem"
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(chain)
        authority.cert_pem.write_to_path(home / "authority.pem")
        stack.enter_context(patch.dict(os.environ, SSL_CERT_FILE=str(home / "authority.pem")))
        port = server.post("/tls", str(chain))
        return server, Settings(f"https://127.0.0.1:{port}/v1", database)
    if interface == "fleet":
        from fleet.local_temporal import local_temporal
        from local_postgres import LocalPostgres

        try:
            database = stack.enter_context(LocalPostgres()).create_database()
            temporal = stack.enter_context(local_temporal()).address
        except RuntimeError as error:
            sys.exit(f"{error} Or leave out the fleet, with --through.")
        return server, Settings(f"{server.url}/v1", database, temporal)
    return server, Settings(f"{server.url}/v1", database)


async def _column(
    name: str, server: Server, settings: Settings, names: Sequence[str], quick: bool
) -> _Column:
    kind, column = INTERFACES[name], _Column()
    features = {
        title: feature
        for title in names
        if hasattr(kind, (feature := FEATURES[title]).action)
        and not (feature.in_python and kind is ThroughCommand)
    }
    for extra in sorted({feature.extra for feature in features.values()}):
        async with AsyncExitStack() as cleanup:
            interface = kind(msgspec.structs.replace(settings, extra=extra), cleanup)
            await interface.open()
            own = await cleanup.enter_async_context(settings.builder().build())
            rig = _Rig(server, interface, own)
            for title, feature in features.items():
                if feature.extra == extra:
                    try:
                        column[title] = await rig.both_sizes(feature, quick)
                    except (WrongWorkError, RunablyError) as error:
                        print(f"{title} through {name}: {error}", file=sys.stderr)
                        column[title] = ()
    return column


@dataclass(frozen=True)
class _Rig:
    server: Server
    interface: Interface
    sdk: RunablySDK
    """On the same store, to set each trial up and to check it."""

    async def both_sizes(self, feature: Feature, quick: bool) -> tuple[float, ...]:
        size = _size(feature, quick)
        if quick:
            return (await self._sample(feature, size),)
        if not isinstance(self.interface, ThroughCommand):
            await self._sample(feature, size)  # For imports and connections.
        return await self._best(feature, size), await self._best(feature, 10 * size)

    async def _best(self, feature: Feature, size: int) -> float:
        samples, start = list[float](), time.monotonic()
        while len(samples) < _SAMPLES and time.monotonic() - start < _ENOUGH_SECONDS:
            samples.append(await self._sample(feature, size))
        return min(samples)

    async def _sample(self, feature: Feature, size: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            trial = await self._set_up(feature, size, Path(folder))
            plan = [*(Reply(calls=calls) for calls in feature.steps(size)), feature.answer(size)]
            self.server.post("/plan", plan)
            self.server.stats(reset=True)
            start = self.interface.cpu()
            outcome = await getattr(self.interface, feature.action)(trial)
            spent = self.interface.cpu() - start
            requests = self.server.stats().get("requests", 0)
            expected = feature.requests(size) if feature.requests else len(plan)
            if feature.action != "compact":  # A long history takes several.
                require("requests", requests, expected)
            await self._check(feature, trial, plan[-1].text, outcome)
        return 1000 * spent

    async def _set_up(self, feature: Feature, size: int, folder: Path) -> Trial:
        session = await self.sdk.create_session(folder, mode=feature.mode)
        image = _PNG + Random(0).randbytes(1000 * size) if feature.action == "attach" else b""
        trial = Trial(session.id, new_conversation_id(), folder, feature.mode, size, image)
        if feature.before == "notes":
            (folder / "notes.txt").write_text(notes(size), "utf-8")
        elif feature.before:
            await self.sdk.append(session, from_openai(history(size)), conversation=trial.chat)
            if feature.before == "compaction":
                await self.sdk.compact(trial.chat)
            self.server.post("/plan", [Reply(ANSWER)])
            if feature.action == "say" and not isinstance(self.interface, ThroughCommand):
                await self.interface.say(trial)  # The chat is under way, as most are.
        return trial

    async def _check(self, feature: Feature, trial: Trial, answer: str, outcome: object) -> None:
        match feature.action:
            case "read":
                require("messages", outcome, 2 * trial.size)
            case "fork":
                copied = (await self.sdk.state(str(outcome))).messages
                require("messages", len(copied), 2 * trial.size)
            case "compact":
                require("the exit", outcome, ExitReason.COMPLETED)
            case _:
                guarded = feature.extra == "guardrail"
                require("the answer", outcome, masked(answer) if guarded else answer)
