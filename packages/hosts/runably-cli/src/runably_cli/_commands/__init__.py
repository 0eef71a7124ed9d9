"""One module for each subcommand, loaded only when it is chosen.

Each has `async def main(arguments, streams) -> Status`, which Ctrl-C cancels.
"""
