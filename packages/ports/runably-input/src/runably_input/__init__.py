"""The port through which Runably puts a question to a person."""

from runably_input._input import NoInput, UserInputPort

__all__ = ["NoInput", "UserInputPort"]
