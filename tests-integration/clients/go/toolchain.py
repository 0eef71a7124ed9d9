"""Serves the module's zip from a folder as a proxy would, and has a project get it from there."""

import shutil
import zipfile
from pathlib import Path

from clients_support import build

NEEDS = ["go", "gcc"]  # The race detector links through a C compiler.
FENCE = "go"

_MODULE, _VERSION = "runably.invalid/runably", "v0.1.0"


def _publish(package, proxy):
    versions = proxy / _MODULE / "@v"
    versions.mkdir(parents=True)
    (versions / "list").write_text(f"{_VERSION}\n")
    (versions / f"{_VERSION}.info").write_text(f'{{"Version": "{_VERSION}"}}')
    shutil.copy(package / "go.mod", versions / f"{_VERSION}.mod")
    with zipfile.ZipFile(versions / f"{_VERSION}.zip", "w") as archive:
        for file in filter(Path.is_file, package.rglob("*")):
            archive.write(file, f"{_MODULE}@{_VERSION}/{file.relative_to(package)}")


def install(package, project, example):
    proxy, programs = project.with_name("proxy"), project / "bin"
    _publish(package, proxy)
    env = {
        "GOPROXY": f"{proxy.as_uri()},{build('go', 'env', 'GOPROXY', cwd=project).strip()}",
        "GONOSUMDB": _MODULE,
        "GOMODCACHE": str(project.with_name("modules")),
        "GOFLAGS": "-modcacherw -buildvcs=false",
        "GOWORK": "off",
    }
    for name in "example", "scenarios":
        (project / name).mkdir()
    (project / "example/main.go").write_text(example, encoding="utf-8")
    shutil.copy(Path(__file__).with_name("scenarios.go"), project / "scenarios")

    build("go", "mod", "init", "project", cwd=project, env=env)
    build("go", "get", f"{_MODULE}@{_VERSION}", cwd=project, env=env)
    build("go", "build", "-race", "-o", f"{programs}/", "./...", cwd=project, env=env)
    build("go", "test", "-race", "-c", "-o", programs / "tests", _MODULE, cwd=project, env=env)
    # Without this, each program sleeps for a second as it exits.
    run = ["env", "GORACE=atexit_sleep_ms=0"]
    return {name: [*run, programs / name] for name in ("scenarios", "example", "tests")}
