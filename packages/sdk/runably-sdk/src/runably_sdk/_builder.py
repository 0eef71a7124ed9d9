"""How a host puts a runtime together."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from runably_compaction import CompactionConfig
from runably_engine import Plugin, Timing
from runably_event import EventSink
from runably_functions import ToolLike
from runably_hooks import LoopHooks
from runably_input import UserInputPort
from runably_llm import CloudCredentials, KeyFunction, LlmResolver, ModelCatalog, Provider
from runably_loop import LoopConfig
from runably_models import AgentDefinition, Clock, InvalidInputError
from runably_permissions import PermissionRules
from runably_routing import ProviderOptions
from runably_runner import Instructions, Model, OpenContext
from runably_sdk._agent import checked_opener
from runably_sdk._providers import SILENCE_TIMEOUT, ProviderChoice
from runably_sdk._runtime import Folder, Runtime, Wiring
from runably_sdk._sdk import RunablySDK
from runably_sdk._store_checks import SeparateAttachments
from runably_storage import Storage
from runably_tool import PermissionPort, RecoveryPort, SnapshotPort, Toolset

if TYPE_CHECKING:
    import httpx

    from runably_oauth import CredentialStore
    from runably_workflow import Workflow

_TIMING = Timing()
_PORT_OR_RULES = "A permission port of your own would ignore the rules. Give one or the other."


class SDKBuilder:
    """Sets up a runtime. By default it has a store in memory, no provider and no tools."""

    def __init__(self) -> None:
        self._wiring = Wiring()

    def with_provider(
        self,
        provider: str | Provider,
        *,
        api_key: str | KeyFunction | None = None,
        base_url: str | None = None,
        credentials: CloudCredentials | None = None,
        **options: Unpack[ProviderOptions],
    ) -> Self:
        """Enable a provider. Without `api_key`, its usual variable is read at each run.

        `credentials` are a cloud's, in place of a key. `options` set those fields of its row.
        """
        choice = ProviderChoice(provider, api_key, base_url, credentials, options)
        if isinstance(provider, Provider):
            from runably_tools_shell import declare_secret_variables

            declare_secret_variables(provider.key_variables)
        self._wiring.providers.choices += (choice,)
        return self

    def with_http(
        self, client: "httpx.AsyncClient | None" = None, *, silence_timeout: float = SILENCE_TIMEOUT
    ) -> Self:
        """Reach providers through your own client, or give up on a silent one at another time."""
        self._wiring.providers.http_client = client
        self._wiring.providers.silence_timeout = silence_timeout
        return self

    def with_credentials(self, store: "CredentialStore") -> Self:
        """Where stored keys and sign-ins are, if not in the home folder."""
        self._wiring.providers.credentials = store
        return self

    def with_home(self, folder: Folder) -> Self:
        """The folder for credentials, caches and the user's own files, in place of RUNABLY_HOME."""
        self._wiring.home = Path(folder).expanduser().absolute()
        return self

    def with_resolver(self, resolver: LlmResolver) -> Self:
        """Find models' clients your own way, in place of `with_provider`."""
        self._wiring.resolver = resolver
        return self

    def with_catalog(self, catalog: ModelCatalog) -> Self:
        """Where limits, abilities and prices come from."""
        self._wiring.catalog = catalog
        return self

    def with_model(self, model: Model) -> Self:
        """The model for a conversation that names none."""
        self._wiring.model = model
        return self

    def with_config(self, config: LoopConfig) -> Self:
        """The limits for a run that is given none."""
        self._wiring.config = config
        return self

    def with_toolsets(self, *toolsets: Toolset | Iterable[ToolLike]) -> Self:
        """Add `Toolset`s, or lists of tools, each a `Tool` or a typed function."""
        for tools in toolsets:
            self._wiring.engine.registry.add_tools([tools] if isinstance(tools, Toolset) else tools)
        return self

    def with_agents(self, *agents: AgentDefinition) -> Self:
        """Add agents. One with the id of a built-in agent replaces it."""
        self._wiring.agents += agents
        return self

    def with_instructions(self, agent: str, instructions: Instructions) -> Self:
        """Add what a function of the context gives to an agent's prompt, anew for each prompt."""
        self._wiring.instructions[agent] = instructions
        return self

    def with_context(self, open_context: OpenContext) -> Self:
        """Open the `context` for each stretch of a run, in any process, and close it at the exit.

        `open_context(session)` is an async context manager. A call's own `context` comes first.
        """
        self._wiring.open_context = checked_opener(open_context)
        return self

    def with_storage(
        self,
        storage: Storage,
        *,
        lease_ttl: float = _TIMING.lease_ttl,
        write_delay: float = _TIMING.write_delay,
    ) -> Self:
        """A process that falls silent keeps its lease for `lease_ttl` seconds.

        Entries that no effect and no exit waits for gather for `write_delay` seconds.
        """
        if not (lease_ttl > 0 and write_delay >= 0):
            raise InvalidInputError(
                f"lease_ttl must be more than 0, not {lease_ttl}, "
                f"and write_delay 0 or more, not {write_delay}."
            )
        self._wiring.storage = storage
        self._wiring.timing = Timing(lease_ttl=lease_ttl, write_delay=write_delay)
        return self

    def with_attachments(self, attachments: SeparateAttachments) -> Self:
        """Keep large images and files, and the copies for undo, outside the backend."""
        self._wiring.attachments = attachments
        return self

    def with_workflows(self, *workflows: "Workflow[Any, Any]") -> Self:
        """Each replaces any other of its name."""
        self._wiring.workflows += workflows
        return self

    def with_permissions(self, permissions: PermissionPort) -> Self:
        """Decide every call yourself. Of the modes, only read-only still applies."""
        if self._wiring.rules:
            raise InvalidInputError(_PORT_OR_RULES)
        self._wiring.permissions = permissions
        return self

    def wrap_permissions(self, wrap: Callable[[PermissionPort], PermissionPort]) -> Self:
        """Put a port of your own in front of the one that would decide, which `wrap` is given."""
        self._wiring.permission_wrappers += (wrap,)
        return self

    def with_rules(self, rules: PermissionRules) -> Self:
        """What to allow, ask about and deny, whatever the session's mode."""
        if self._wiring.permissions:
            raise InvalidInputError(_PORT_OR_RULES)
        self._wiring.rules = rules
        return self

    def with_compaction(self, config: CompactionConfig) -> Self:
        """Set when and how a long conversation is shortened."""
        self._wiring.compaction = config
        return self

    def with_recovery(self, recovery: RecoveryPort) -> Self:
        """Decide what follows a failed call that offers ways to try again."""
        self._wiring.recovery = recovery
        return self

    def with_snapshots(self, snapshots: SnapshotPort) -> Self:
        """Keep changed files your own way or, with `NoSnapshots()`, not at all."""
        self._wiring.snapshots = snapshots
        return self

    def with_user_input(self, user_input: UserInputPort) -> Self:
        """Answer tools' questions during the run, so that they need not become waits."""
        self._wiring.user_input = user_input
        return self

    def with_clock(self, clock: Clock) -> Self:
        """Use another clock, such as a `FakeClock` in a test."""
        self._wiring.clock = clock
        return self

    def with_hooks(self, hooks: LoopHooks) -> Self:
        """Add hooks, which check or change the steps of every run."""
        self._wiring.engine.registry.add_hooks(hooks)
        return self

    def with_sink(self, sink: EventSink) -> Self:
        """Send the events of every run to this sink too."""
        self._wiring.engine.registry.add_sink(sink)
        return self

    def with_plugin(self, plugin: Plugin) -> Self:
        """Add whatever tools, hooks and sinks the plugin registers."""
        self._wiring.engine.with_plugin(plugin)
        return self

    def build(self) -> RunablySDK:
        """Cannot fail, and does no I/O."""
        return RunablySDK(Runtime(self._wiring))
