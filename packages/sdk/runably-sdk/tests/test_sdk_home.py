from runably_sdk import runably_home


def test_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RUNABLY_HOME", " ~/chosen ")
    assert runably_home() == tmp_path / "chosen"
    monkeypatch.setenv("RUNABLY_HOME", " ")
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    assert runably_home().is_relative_to(tmp_path)
    assert runably_home().name == "runably"
