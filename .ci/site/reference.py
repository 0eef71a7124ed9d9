"""Write the API reference: every export of the SDK, the hosts and the storage port, by audience.

The build fails if a public name is on no page, or has no docstring of its own.
"""

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files

PACKAGES = Path(__file__).parents[2] / "packages"
HOSTS = ("runably_http", "runably_temporal", "runably_server", "runably_acp")

# What the index shows first.
FIRST = "Agent tool RunResult ExitReason Wait Answer RunablySDK SDKBuilder SqliteStorage"


class Page(NamedTuple):
    title: str
    manual: str
    """The page of docs/reference that explains it."""
    patterns: str
    """What it shows, in order: names, or modules without their `runably_`.

    A name goes where it is listed, or else to the longest pattern that matches its module.
    """

    @property
    def file(self) -> str:
        return f"{self.title.lower().replace(',', '').replace(' ', '-')}.md"


class Group(NamedTuple):
    title: str
    purpose: str
    pages: list[Page]


APPLICATIONS = [
    Page(
        "Agents and results",
        "agents",
        "Agent models._results runner._run models._agents runner._options runner._prompts "
        "loop._config TryAgain models._usage",
    ),
    Page("The runtime", "options", "RunablySDK SDKBuilder compaction.* sdk._home"),
    Page(
        "Tools",
        "tools",
        "tool ToolError ToolContext functions.* tool._cancellation tool._threads "
        "models._tool_results",
    ),
    Page("Hooks and guardrails", "customers", "hooks.* models._calls"),
    Page(
        "Waits and permissions",
        "permissions",
        "Wait Answer models._waits PermissionMode permissions.* models._resources workspace.*",
    ),
    Page(
        "Sessions and stores",
        "sessions",
        "models._sessions runner.* storage_* ConversationSummary Passage QueuedInput UsageTotal "
        "snapshots.* models._ids",
    ),
    Page(
        "Messages",
        "sessions",
        "Message models._messages models._content models._provider_tools models._json "
        "sdk._*_openai",
    ),
    Page(
        "Events and traces",
        "events",
        "SessionEvent event._events TextDelta ReasoningDelta CacheBreak runner._events log.* "
        "log_otel.*",
    ),
    Page(
        "Models and providers",
        "providers",
        "provider_* routing.* llm._providers llm._cost Ability ModelInfo Price catalog.* "
        "credentials_*",
    ),
    Page("Built-in tools", "file-tools", "sdk._defaults tools_* tool._provider_tools"),
    Page("Workflows", "workflows", "workflow._context workflow._outcomes workflow*"),
    Page("Errors", "errors", "RunablyError models._errors"),
]
TESTS = [
    Page(
        "Scripted models",
        "testing",
        "MockLlmClient Turn Match provider_mock.* workflow._scripted raise_tool_exceptions",
    ),
    Page("Replay", "replay", "replay.*"),
]
ADAPTERS = [
    Page("The storage port", "adapters", "Storage storage.*"),
    Page("Journal entries", "storage", "Entry models._journal models._transcript"),
    Page("The model port", "adapters", "llm._client models._stream llm.*"),
    Page(
        "Tool classes and toolsets",
        "tools",
        "Tool tool._tool tool._toolset models._tools tool._subagents FunctionTool ExternalTool "
        "ToolBox functions._json_* schema_type",
    ),
    Page(
        "Other ports",
        "adapters",
        "tool._permission input.* event._sink tool._recovery tool._snapshots models._clock "
        "workflow._invoker",
    ),
    Page("Plugins", "adapters", "engine.* loop.*"),
]
FOR_HOSTS = [
    Page("Web apps", "web", "create_app http.*"),
    Page("Fleets", "fleet", "temporal.* sdk._relay runner._advance"),
    Page("The protocol", "protocol", "server.*"),
    Page("Editors", "editors", "acp.*"),
    Page("Signing in", "credentials", "oauth._login oauth.*"),
]
GROUPS = [
    Group("Applications", "These build an agent and run it.", APPLICATIONS),
    Group("Tests", "These test an agent with no key and no network.", TESTS),
    Group("Adapters", "These plug in a store, a provider or another port of your own.", ADAPTERS),
    Group("Hosts", "These serve a runtime to browsers, workers and other programs.", FOR_HOSTS),
]
PAGES = [page for group in GROUPS for page in group.pages]


class Export(NamedTuple):
    name: str
    package: str
    """What to import it from."""
    path: str
    """Its anchor, in the package that defines it."""
    module: str
    summary: str


def on_config(config: MkDocsConfig) -> None:
    groups = [{each.title: [f"reference/{page.file}" for page in each.pages]} for each in GROUPS]
    config.nav.append({"API": ["reference/index.md", *groups]})


def on_files(files: Files, config: MkDocsConfig) -> None:
    pages = _by_page(list(_exports()))
    texts = {page.file: _page(page, pages[page]) for page in PAGES} | {"index.md": _index(pages)}
    for name, text in texts.items():
        files.append(File.generated(config, f"reference/{name}", content="\n\n".join(text)))


def _index(pages: dict[Page, list[Export]]) -> Iterator[str]:
    def link(page: Page, export: Export) -> str:
        return f"[`{export.name}`]({page.file}#{export.path})"

    rows = {
        each.name: f"| {link(page, each)} | {each.summary} |"
        for page in PAGES
        for each in pages[page]
    }
    yield "# API reference"
    yield "Most applications start with these names, from `runably_sdk`."
    yield "\n".join(["| Name | Purpose |", "| --- | --- |", *map(rows.__getitem__, FIRST.split())])
    for group in GROUPS:
        yield from (f"## {group.title}", group.purpose)
        for page in group.pages:
            yield f"### [{page.title}]({page.file})"
            yield " ".join(link(page, each) for each in pages[page])


def _page(page: Page, exports: list[Export]) -> Iterator[str]:
    packages = dict.fromkeys(each.package for each in exports)
    yield f"# {page.title}"
    yield f"[The manual](../docs/reference/{page.manual}.md) shows these in use."
    for package in packages:
        names = [f"`{each.name}`" for each in exports if each.package == package]
        yield f"Import {', '.join(names) if len(packages) > 1 else 'them'} from `{package}`."
    yield from (f"::: {each.path}" for each in exports)


def _by_page(exports: list[Export]) -> dict[Page, list[Export]]:
    patterns = Counter(pattern for page in PAGES for pattern in page.patterns.split())
    if repeated := [pattern for pattern, count in patterns.items() if count > 1]:
        raise PluginError(f"{', '.join(repeated)} must be listed only once in {__file__}.")
    found: dict[str, list[Export]] = defaultdict(list)
    for each in exports:
        matching = [pattern for pattern in patterns if fnmatchcase(each.module, pattern)]
        if not (matching or each.name in patterns):
            raise PluginError(f"{each.name} is on no page. Add it or {each.module} to {__file__}.")
        found[each.name if each.name in patterns else max(matching, key=len)].append(each)
    return {
        page: [each for pattern in page.patterns.split() for each in found[pattern]]
        for page in PAGES
    }


def _exports() -> Iterator[Export]:
    loader = griffe.GriffeLoader(search_paths=list(PACKAGES.glob("*/*/src")))
    in_sdk = {name for name, _ in _imports("runably_sdk")}
    for package in ("runably_sdk", *HOSTS, "runably_storage"):
        for name, source in _imports(package):
            # Of the port, only the helpers for a backend are not in the SDK too.
            if package == "runably_storage" and name in in_sdk:
                continue
            if source not in loader.modules_collection:
                loader.load(source)
            definition = loader.modules_collection[source][name].final_target
            if not definition.docstring:
                raise PluginError(f"{definition.path} is public, so it needs a docstring.")
            module = definition.module.path.removeprefix("runably_")
            summary = definition.docstring.value.partition("\n\n")[0].replace("\n", " ")
            yield Export(name, package, f"{source}.{name}", module, summary)


def _imports(package: str) -> Iterator[tuple[str, str]]:
    """Each name, with the package that it comes from. A stub, where there is one, has the list."""
    listing = max(PACKAGES.glob(f"*/*/src/{package}/__init__.py*"))
    for node in ast.walk(ast.parse(listing.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield from ((alias.name, node.module.partition(".")[0]) for alias in node.names)
