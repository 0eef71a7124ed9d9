"""What a model on Bedrock accepts, going by its name."""

from msgspec import Struct

from runably_provider_anthropic.claude import Model as Claude
from runably_provider_anthropic.claude import binds_signatures


class Model(Struct, frozen=True):
    claude: Claude
    """Claude's rules, which give any other model the plainest request."""
    calls_tools: bool
    """Whether this request lets it. If not, calls are refused in history, and go as text."""

    def is_of(self, family: str) -> bool:
        return family in self.claude.name.lower()

    @property
    def rich_results(self) -> bool:
        """Whether a result may have a status or an image, and share a message with text."""
        return self.claude.is_claude or self.is_of("nova")

    @property
    def takes_reasoning(self) -> bool:
        return not self.is_of("deepseek.r1")

    @property
    def binds_signatures(self) -> bool:
        return binds_signatures(self.claude.name)

    @property
    def caches_history(self) -> bool:
        return self.claude.version >= (3, 7)
