from ocrew_guard.sandbox import home


def test_gems_go_to_the_crews_home_and_the_persons_are_still_found(monkeypatch):
    monkeypatch.setenv("GEM_HOME", "/opt/gems")
    monkeypatch.delenv("GEM_PATH", raising=False)
    variables = home.variables("/crew")
    assert (variables["GEM_HOME"], variables["GEM_PATH"]) == ("/crew/.gems", "/crew/.gems:/opt/gems:")
