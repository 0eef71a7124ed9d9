"""What a host chooses for the sessions that an editor opens."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from runably_sdk import Model, PermissionMode


@dataclass(frozen=True, kw_only=True)
class AcpOptions:
    """What you choose for the sessions that an editor opens."""

    model: Model | None = None
    """In place of the agent's own, the one that a conversation remembers and the SDK's default."""
    agent: str | None = None
    """For a conversation that has not begun."""
    mode: PermissionMode = PermissionMode.DEFAULT
    """The mode that a new session starts in."""
    check_folder: Callable[[str], Awaitable[Sequence[str]]] | None = None
    """Called as a session opens. It returns warnings for the user, or raises to refuse."""
    find_model: Callable[[], Awaitable[Model | None]] | None = None
    """Called as a session opens, for a model in place of `model`, since the user may have just
    signed in. Its `ConfigurationError` asks the editor to have them do so."""
    login_arguments: Sequence[str] = ()
    """Added to this program's own arguments, they make it sign the user in on a terminal."""
    context_limit: int | None = None
    """The window to report for a model that the catalog does not know."""
