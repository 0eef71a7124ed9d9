"""The interactive session. Only this package uses prompt_toolkit."""
