from runably_disk import personal_folders


def test_the_personal_folders_follow_home_and_are_never_relative(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert personal_folders() == [tmp_path / ".agents", tmp_path / ".claude"]
    monkeypatch.setenv("HOME", "somewhere")
    assert personal_folders() == []
