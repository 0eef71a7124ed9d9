"""The language servers that Runably knows."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath

from msgspec import Struct

from runably_models import ConfigurationError, JsonObject


class LanguageServer(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One row of the table. A file goes to the first row for its suffix that is installed."""

    name: str
    command: Sequence[str]
    """A program that speaks LSP on its standard streams, and its arguments."""
    languages: Mapping[str, str]
    """The protocol's language id for each suffix, such as `{".rb": "ruby"}`."""
    install: str = ""
    """The command that installs it."""
    watched: Sequence[str] = ()
    """Globs from the workspace's root, for what else it must hear has changed."""
    variables: Sequence[str] = ()
    """Which more of the host's environment variables it is given."""
    initialization_options: JsonObject = {}
    settings: JsonObject = {}
    """What it is told when it asks for configuration."""
    checks_on_save: bool = False
    """Whether a save starts a build, whose diagnostics must be waited for."""
    imported: Mapping[str, str] = {}
    """The language id for each suffix of data that code imports, so that it too can be hidden."""

    def __post_init__(self) -> None:
        for field in ("command", "watched", "variables"):
            if isinstance(getattr(self, field), str):
                raise ConfigurationError(f"The `{field}` of {self.name} must be a list of strings.")
        if not self.command:
            raise ConfigurationError(f"The `command` of {self.name} is empty. Name a program.")
        for suffix in self.languages:
            if not suffix or PurePath(f"a{suffix}").suffix.lower() != suffix:
                raise ConfigurationError(
                    f"{self.name} has the suffix {suffix!r}. Write it in lower case, like '.rb'."
                )

    def language_of(self, path: PurePath) -> str | None:
        return self.languages.get(path.suffix.lower())


LANGUAGE_SERVERS: tuple[LanguageServer, ...] = (
    LanguageServer(
        name="ty",
        command=("ty", "server"),
        languages={".py": "python", ".pyi": "python"},
        install="uv tool install ty",
        watched=("pyproject.toml", "ty.toml", ".venv/lib/*/site-packages/*"),
        variables=("CONDA_PREFIX", "PYTHONPATH", "VIRTUAL_ENV"),
    ),
    LanguageServer(
        name="typescript",
        command=("tsc", "--lsp", "--stdio"),
        languages={
            **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
            **dict.fromkeys((".js", ".mjs", ".cjs"), "javascript"),
            ".tsx": "typescriptreact",
            ".jsx": "javascriptreact",
        },
        install="npm install --global typescript@7",
        imported={".json": "json"},
        watched=("[jt]sconfig*.json", "package.json", "node_modules/*", "node_modules/@*/*"),
        # Otherwise it downloads type packages of its own accord.
        settings={"typescript": {"disableAutomaticTypeAcquisition": True}},
    ),
    LanguageServer(
        name="gopls",
        command=("gopls",),
        languages={".go": "go"},
        install="go install golang.org/x/tools/gopls@latest",
        watched=("go.mod", "go.sum", "go.work"),
        variables=("GOCACHE", "GOFLAGS", "GOMODCACHE", "GOPATH", "GOPRIVATE", "GOPROXY", "GOROOT"),
    ),
    LanguageServer(
        name="rust-analyzer",
        command=("rust-analyzer",),
        languages={".rs": "rust"},
        install="rustup component add rust-analyzer",
        watched=("Cargo.toml", "Cargo.lock"),
        variables=(
            "CARGO_HOME",
            "CARGO_TARGET_DIR",
            "RUSTFLAGS",
            "RUSTUP_HOME",
            "RUSTUP_TOOLCHAIN",
        ),
        checks_on_save=True,
    ),
    LanguageServer(
        name="clangd",
        # Otherwise it reads headers from disk, those that may not be read too.
        command=("clangd", "--use-dirty-headers"),
        languages={
            **dict.fromkeys((".c", ".h"), "c"),
            **dict.fromkeys((".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx"), "cpp"),
        },
        install="apt install clangd",
        watched=("compile_commands.json", "build/compile_commands.json"),
        variables=("CPATH", "SDKROOT"),
    ),
    LanguageServer(
        name="jdtls",
        command=("jdtls",),
        languages={".java": "java"},
        install="brew install jdtls",
        watched=("pom.xml", "*.gradle", "*.gradle.kts"),
        variables=("GRADLE_USER_HOME", "JAVA_HOME"),
    ),
)
"""The servers that `LspToolset` uses by default."""
