"""What a sign-in needs from the program that faces the user."""

from typing import Protocol


class LoginUI(Protocol):
    """What a sign-in needs to show to a person, and to ask of them."""

    async def open_url(self, url: str) -> None:
        """Open it in a browser, or show it. Return without waiting for the user."""
        ...

    async def show_device_code(self, code: str, url: str) -> None:
        """Tell the user to enter `code` at `url`. Return without waiting for them."""
        ...

    async def ask_for_code(self) -> str:
        """Whatever the user pastes from the page that `open_url` led to."""
        ...
