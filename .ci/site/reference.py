"""Write the API reference: every export of the SDK and of the hosts, on a page for its subject."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files

PACKAGES = Path(__file__).parents[2] / "packages"

# Each page's title, its page in the guide, and the modules whose names it shows, in that order.
# A module is given without its `runably_`, and belongs to the page with the longest pattern for it.
SUBJECTS = {
    "agent": ("Agent and results", "start", "sdk._agent models._results models._usage loop.*"),
    "runtime": ("The runtime and its builder", "start", "sdk._sdk sdk.* compaction.* engine.*"),
    "tools": (
        "Writing tools",
        "tools",
        "functions.* tool._context tool._tool tool.* models._tool* models._calls",
    ),
    "hooks": ("Hooks and input", "tools", "hooks.* input.* tool._recovery"),
    "permissions": (
        "Approvals and permissions",
        "permissions",
        "models._waits permissions.* tool._permission models._resources workspace.*",
    ),
    "sessions": (
        "Sessions and undo",
        "sessions",
        "models._sessions models._agents runner.* snapshots.* tool._snapshots models._ids",
    ),
    "messages": (
        "Messages",
        "sessions",
        "models._messages models._content models._json sdk._*_openai",
    ),
    "events": ("Events, logs and traces", "traces", "event.* log.* log_otel.*"),
    "providers": (
        "Models and providers",
        "providers",
        "routing.* provider_* catalog.* llm.* models._stream models._provider_tools",
    ),
    "credentials": ("Credentials", "credentials", "oauth.* credentials_*"),
    "toolsets": ("Built-in tools", "file-tools", "sdk._defaults tools_*"),
    "workflows": ("Workflows", "workflows", "workflow*"),
    "storage": ("Storage", "storage", "storage_* storage.* models._journal models._transcript"),
    "testing": ("Testing and time", "testing", "provider_mock.* replay.* models._clock"),
    "errors": ("Errors", "start", "models._errors"),
}
HOSTS = {
    "runably_server": "protocol",
    "runably_acp": "editors",
    "runably_temporal": "fleet",
    "runably_http": "web",
}


def on_config(config: MkDocsConfig) -> None:
    sdk = [f"reference/{subject}.md" for subject in SUBJECTS]
    hosts = [{host: f"reference/{host}.md"} for host in HOSTS]
    config.nav.append({"API": ["reference/index.md", {"runably_sdk": sdk}, {"Hosts": hosts}]})


def on_files(files: Files, config: MkDocsConfig) -> None:
    index = [
        "# API reference",
        "Every name, by subject. Import those of the SDK from `runably_sdk`.",
    ]
    for page, title, guide, package, paths in _pages():
        names = [path.partition(".")[2] for path in paths]
        intro = f"Import these from `{package}`. [The guide](../docs/{guide}.md) shows them in use."
        text = [f"# {title}", intro, *(f"::: {path}" for path in paths)]
        files.append(File.generated(config, f"reference/{page}.md", content="\n\n".join(text)))
        links = (f"[`{name}`]({page}.md#{path})" for name, path in zip(names, paths, strict=True))
        index += [f"## {title}", " ".join(links)]
    files.append(File.generated(config, "reference/index.md", content="\n\n".join(index)))


def _pages() -> Iterator[tuple[str, str, str, str, list[str]]]:
    by_pattern = _sdk_by_pattern()
    for page, (title, guide, patterns) in SUBJECTS.items():
        paths = [path for pattern in patterns.split() for path in by_pattern[pattern]]
        yield page, title, guide, "runably_sdk", paths
    for host, guide in HOSTS.items():
        yield host, f"`{host}`", guide, host, [f"{host}.{name}" for name in _exports(host)]


def _sdk_by_pattern() -> dict[str, list[str]]:
    patterns = [pattern for *_, listed in SUBJECTS.values() for pattern in listed.split()]
    found: dict[str, list[str]] = defaultdict(list)
    for name, source in _exports("runably_sdk").items():
        package = source.partition(".")[0]
        module = _exports(package).get(name, f"{package}.__init__").removeprefix("runably_")
        matching = [pattern for pattern in patterns if fnmatch(module, pattern)]
        if not matching:
            raise PluginError(f"{name} is on no page. Add {module} to SUBJECTS in {__file__}.")
        found[max(matching, key=len)].append(f"{package}.{name}")
    return found


@cache
def _exports(package: str) -> dict[str, str]:
    """The module that each name comes from. A stub, where there is one, has the list."""
    listing = max(PACKAGES.glob(f"*/*/src/{package}/__init__.py*"))
    imports = ast.walk(ast.parse(listing.read_bytes()))
    return {
        alias.name: node.module
        for node in imports
        if isinstance(node, ast.ImportFrom) and node.module
        for alias in node.names
    }
