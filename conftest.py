"""What every test in the repository shares."""

import os
from pathlib import Path

import coverage
import pytest
from hypothesis import HealthCheck, settings
from local_postgres import LocalPostgres, find_programs

os.environ["RUNABLY_OFFLINE"] = "1"

# No test finds the real user's cloud account or gateway, or asks a cloud's metadata server.
_CLOUDS = ("ANTHROPIC_", "AWS_", "AZURE_", "CLOUD_ML_", "GOOGLE_", "OLLAMA_", "OPENAI_")
for _name in [name for name in os.environ if name.startswith(_CLOUDS)]:
    del os.environ[_name]
os.environ.update(
    AWS_CONFIG_FILE=os.devnull,
    AWS_EC2_METADATA_DISABLED="true",
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AZURE_TOKEN_CREDENTIALS="EnvironmentCredential",
    CLOUDSDK_CONFIG=os.devnull,
    NO_GCE_CHECK="true",
)

settings.register_profile(
    "seeded",
    database=None,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Each of these starts the command, a host or a database server.
_SLOW_FIXTURES = {"cli", "editor", "postgres_server", "servers"}


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="run the slow tests too")


def _names_tests(config):
    return config.option.file_or_dir or config.option.keyword


def _leaves_slow_out(config):
    """Whoever chooses tests gets them, slow or not."""
    return not (config.option.slow or config.option.markexpr or _names_tests(config))


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    """All cores by default. For a few named tests, workers would cost more than they save."""
    is_worker = hasattr(config, "workerinput")
    if config.option.numprocesses is None and not (is_worker or _names_tests(config)):
        config.option.numprocesses = "auto"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if not _SLOW_FIXTURES.isdisjoint(item.fixturenames):
            item.add_marker("slow")
    if _leaves_slow_out(config):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def pytest_terminal_summary(terminalreporter, config):
    if _leaves_slow_out(config):
        terminalreporter.write_line("The slow tests were left out. Add --slow to run them too.")


def pytest_sessionfinish():
    """xdist kills a worker that is slow to exit, which would lose all that it measured."""
    if measuring := coverage.Coverage.current():
        measuring.save()


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test reads or writes the real user's credentials, settings or caches."""
    home = tmp_path_factory.getbasetemp() / "homes" / os.urandom(8).hex()
    monkeypatch.setenv("RUNABLY_HOME", str(home))
    monkeypatch.setenv("HOME", f"{home}-user")
    return home


@pytest.fixture(scope="session")
def require():
    """`require(condition, reason)` skips on a machine that lacks something. CI must have it."""

    def check(condition, reason):
        if not condition:
            (pytest.fail if os.environ.get("RUNABLY_TEST_EVERYTHING") else pytest.skip)(reason)

    return check


@pytest.fixture(scope="session")
def shared(require):
    """The folder beside the checkout that holds other people's recordings."""
    folder = Path(__file__).parent.parent / "shared"
    require(folder.is_dir(), "needs the folder ../shared, with the recorded provider traffic")
    return folder


@pytest.fixture(scope="session")
def postgres_server(require):
    """One server for the whole run. A test that stops it must start it again."""
    require(find_programs(), "needs PostgreSQL's server programs")
    with LocalPostgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """A new, empty database."""
    url = postgres_server.create_database()
    yield url
    postgres_server.drop_database(url)
