"""CPU time of permission checks. Run it with `uv run python` and this file's path."""

import asyncio
import time
from pathlib import Path

from permissions_support import Desk

from runably_models import Command, ReadPath

ROOT = Path("/srv/projects/example")
DENY = [f"read({glob})" for n in range(5) for glob in (f"secrets{n}/**", f"*.db{n}")]


async def main():
    paths = [ROOT / f"packages/p{n % 50}/src/module_{n}.py" for n in range(50_000)]
    for deny in ([], DENY):
        desk = Desk(ROOT, allow=["command(git status)", "command(head)"], deny=deny)
        request = desk.request(ReadPath(str(ROOT)))
        start = time.process_time()
        assert all(desk.policy.may_read(request, path) for path in paths)
        print(f"{len(deny)} deny rules")
        report("may_read", start, len(paths))
        for resource in (ReadPath(str(paths[0])), Command("git status --short 2>&1 | head -5")):
            await desk.fate(resource)
            start = time.process_time()
            for _ in range(500):
                assert await desk.fate(resource) == "allow"
            report(f"check of a {type(resource).__name__}", start, 500)


def report(what, start, count):
    print(f"  {what}: {(time.process_time() - start) / count * 1e6:.1f} µs")


if __name__ == "__main__":
    asyncio.run(main())
