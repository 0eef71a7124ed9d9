import subprocess
import sys

from runably_log import Component, LogScope, get_logger, log_scope


def test_scopes_nest(caplog):
    log = get_logger(Component.LOOP)
    with log_scope(LogScope(session="s", run="r")):
        with log_scope(LogScope(call="c")):
            log.warning("inner")
        log.warning("outer")
    scopes = [record.scope for record in caplog.records]
    assert scopes == [LogScope(session="s", run="r", call="c"), LogScope(session="s", run="r")]


def test_nothing_is_printed_until_the_host_adds_a_handler():
    program = "import runably_log as log; log.get_logger(log.Component.LOOP).error('Hush.')"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert done.stderr == b""
