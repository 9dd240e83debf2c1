import json

import yaml

from tests.adoption.repos import lay_out
from tests.forge.clones import Clone, ocrew
from tests.support.fleet import run, snapshot
from tests.support.projects import git


def test_each_repository_of_an_owner_gets_one_pull_request(host, proxy, tmp_path):
    files = {"go.mod": "module shop\n", ".gitignore": "*.js\n", ".opencode/agents/reviewer.md": "Ours.\n"}
    clone = Clone.pushed(lay_out(tmp_path / "shop", files), host, proxy)
    before = snapshot(clone.root)

    def adopt(*options):
        done = ocrew("adopt", "--forge", proxy.url, "--owner", clone.owner, "--json", *options)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr
        (entry,) = json.loads(done.stdout)["repositories"]
        return entry["action"]

    assert [adopt("--dry-run"), adopt(), adopt()] == ["pending", "opened", "unchanged"]
    (pull,) = clone.issues().values()
    assert "`.gitignore`" in pull["body"] and "crew-reviewer" in pull["body"]
    assert clone.merge(1, "squash").is_success
    assert adopt() == "skipped"

    git(clone.root, *host.git_options(), "pull", "-q", f"{host.url}/{clone.name}.git")
    answers = yaml.safe_load((clone.root / ".copier-answers.yml").read_text())
    assert (answers["stack"], answers["forge_repo"], answers["project_name"]) == (["go"], clone.name, "shop")
    assert run("sync", clone.root, "--check")[0] == run("remove", clone.root)[0] == 0
    assert snapshot(clone.root) == before
