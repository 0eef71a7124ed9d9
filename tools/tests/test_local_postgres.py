import local_postgres
import pytest

pytestmark = pytest.mark.slow


def test_a_program_that_fails_says_why(postgres_server, postgres_url):
    with pytest.raises(RuntimeError, match=r"dropdb failed: .* does not exist"):
        postgres_server.drop_database(f"{postgres_url}_missing")


def test_a_machine_without_the_server_is_told_so(monkeypatch):
    monkeypatch.setattr(local_postgres, "find_programs", lambda: None)
    with pytest.raises(RuntimeError, match="PostgreSQL is not installed"):
        local_postgres.LocalPostgres()
