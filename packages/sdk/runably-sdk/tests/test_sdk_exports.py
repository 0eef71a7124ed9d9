import inspect
import subprocess
import sys
from pathlib import Path

import runably_sdk


def test_every_name_loads():
    assert all(getattr(runably_sdk, name) is not None for name in runably_sdk.__all__)
    assert {"Agent", "RunablySDK", "SqliteStorage"} <= set(dir(runably_sdk))
    assert not hasattr(runably_sdk, "Nothing")


def test_the_public_names_change_only_on_purpose():
    assert runably_sdk.__all__ == Path(__file__).with_name("exports.txt").read_text().split()


def test_every_class_and_function_has_a_docstring_of_its_own():
    values = {name: getattr(runably_sdk, name) for name in runably_sdk.__all__}
    bare = [
        name
        for name, value in values.items()
        if (inspect.isclass(value) or inspect.isfunction(value)) and not value.__doc__
    ]
    assert bare == []


def test_a_program_loads_only_what_it_uses_and_exits_in_silence():
    program = """
import sys, runably_sdk
assert not [name for name in sys.modules if name.startswith("runably_") and name != "runably_sdk"]
agent = runably_sdk.Agent(runably_sdk.MockLlmClient.from_turns("Hi."))
print(agent.prompt_sync("Hello.").text, {"httpx", "aiohttp", "re2"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-Xdev", "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("Hi. set()\n", "")


def test_a_name_from_an_extra_that_is_absent_says_what_to_install():
    program = """
import sys, runably_sdk
sys.modules["runably_tools_code_index"] = None
assert "CodeIndexToolset" not in dir(runably_sdk)
runably_sdk.CodeIndexToolset
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.strip().endswith("Install runably-sdk[index].")
