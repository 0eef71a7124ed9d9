"""Every address that a sign-in is sent to."""

from msgspec import Struct


class OAuthEndpoints(Struct, frozen=True, kw_only=True):
    """The vendors' origins. Only code can replace them, as a test does: no file or variable can."""

    claude: str = "https://claude.ai"
    claude_platform: str = "https://platform.claude.com"
    anthropic_api: str = "https://api.anthropic.com"

    openai_auth: str = "https://auth.openai.com"
    openai_api: str = "https://api.openai.com"
    chatgpt: str = "https://chatgpt.com"
    chatgpt_callback_port: int = 1455

    google_accounts: str = "https://accounts.google.com"
    google_oauth: str = "https://oauth2.googleapis.com"
    code_assist: str = "https://cloudcode-pa.googleapis.com"

    github: str = "https://github.com"
    github_api: str = "https://api.github.com"
    copilot_api: str = "https://api.githubcopilot.com"
