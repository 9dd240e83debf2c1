import pytest

from ocrew.forge.location import Location, locate, remember, repository_of
from ocrew_sync.core.errors import OcrewError
from tests.support.projects import git

URL = "https://forge.example.test"


@pytest.fixture
def root(tmp_path):
    git(tmp_path, "init", "-q")
    answer(tmp_path, URL)
    return tmp_path


def answer(root, url, repo=""):
    (root / ".copier-answers.yml").write_bytes(f"\ufeffforge_url: {url}\r\nforge_repo: '{repo}'\r\n".encode())


@pytest.mark.parametrize(
    ("remote", "name"),
    [
        (f"{URL}/acme/shop.git", "acme/shop"),
        ("https://me:secret@Forge.example.test:443/acme/shop/", "acme/shop"),
        ("git@forge.example.test:acme/shop.git", "acme/shop"),
        ("ssh://git@forge.example.test:2222/acme/shop.git", "acme/shop"),
        (f"{URL}.other.test/acme/shop.git", None),
        ("https://forge.example.test@other.test/acme/shop.git", None),
        (f"{URL}:8443/acme/shop.git", None),
        (f"{URL}/../shop", None),
        ("/srv/acme/shop.git", None),
    ],
)
def test_remotes_on_the_server_are_recognised(remote, name):
    assert repository_of(remote, URL) == name


@pytest.mark.parametrize("remote", ["git@forge.example.test:acme/shop.git", f"{URL}/acme/shop.git"])
def test_neither_the_answers_nor_a_remote_decide_where_the_token_goes(root, remote):
    git(root, "remote", "add", "origin", remote)
    with pytest.raises(OcrewError, match=f"(?s)you have not named that server.*--url {URL} --trust"):
        locate(root)
    remember(root, "forgejo", URL)
    assert locate(root) == Location("forgejo", URL, "acme/shop")
    for changed in ("https://other.example.test", "http://forge.example.test"):
        answer(root, changed)
        with pytest.raises(OcrewError, match="was not sent"):
            locate(root)


def test_forgejo_url_keeps_the_token_from_another_forge_that_was_cloned_from(root, monkeypatch):
    git(root, "remote", "add", "origin", f"{URL}/acme/shop.git")
    monkeypatch.setenv("FORGEJO_URL", "https://work.example.test")
    with pytest.raises(OcrewError, match="FORGEJO_URL is https://work"):
        locate(root)
    monkeypatch.setenv("FORGEJO_URL", f"{URL}/")
    assert locate(root).url == URL


@pytest.mark.parametrize("answered", [URL, ""])
@pytest.mark.parametrize(("kind", "variable"), [("forgejo", "FORGEJO_URL"), ("github", "GH_HOST")])
def test_a_remembered_server_does_not_get_another_server_s_token(root, monkeypatch, kind, variable, answered):
    (root / ".copier-answers.yml").write_text(f"forge: {kind}\nforge_url: '{answered}'\n")
    remember(root, kind, URL)
    assert locate(root).url == URL
    monkeypatch.setenv(variable, "https://work.example.test")
    with pytest.raises(OcrewError, match=f"was not sent to {URL}: {variable} is https://work"):
        locate(root)
    monkeypatch.setenv(variable, URL)
    assert locate(root).url == URL


def test_github_com_gets_its_own_token_but_not_that_of_ghe_com(root, monkeypatch):
    (root / ".copier-answers.yml").write_text("forge: github\nforge_url: https://github.com\n")
    monkeypatch.setenv("GH_HOST", "git.example.test")
    assert locate(root).url == "https://github.com"
    monkeypatch.setenv("GH_HOST", "acme.ghe.com")
    with pytest.raises(OcrewError, match="GH_TOKEN was not sent"):
        locate(root)


@pytest.mark.parametrize(
    ("url", "repo", "cause"),
    [
        ("https://me:secret@forge.example.test", "", "must hold no login"),
        ("forge.example.test", "", "must look like"),
        ("https://forge.example.test:port", "", "must look like"),
        (URL, "../admin", "no repository name"),
        ("[", "", r"answers.yml:\d"),
    ],
)
def test_unusable_answers_name_their_file(root, url, repo, cause):
    remember(root, "forgejo", URL)
    answer(root, url, repo)
    with pytest.raises(OcrewError, match=cause) as error:
        locate(root)
    assert ".copier-answers.yml" in str(error.value) and "secret" not in str(error.value)
