"""What people do on GitHub, with the same methods as `Gitea` has."""

from contextlib import contextmanager, nullcontext

from tests.support.forge_driver import ForgeDriver
from tests.support.github.actions import run_jobs
from tests.support.github.server import running_hub


class GitHub(ForgeDriver):
    kind = "github"
    # On loopback, ocrew takes the stand-in for an Enterprise Server, whichever edition it plays.
    token_variable = "GH_ENTERPRISE_TOKEN"
    crew_scopes = ("repo",)
    fleet_scopes = user_fleet_scopes = owner_scopes = ("repo", "workflow")

    def __init__(self, hub):
        super().__init__(hub.url, "/api/v3")
        self.hub = hub
        hub.add_account("owner")
        self.token = hub.add_token("owner", self.owner_scopes)

    def user(self, scopes=owner_scopes):
        name = self.hub.add_account(f"user{next(self._numbers)}").login
        return name, self.hub.add_token(name, scopes)

    def organisation(self, visibility="private", is_paying=True):
        name = f"org{next(self._numbers)}"
        self.hub.add_account(name, type="Organization", is_paying=is_paying, administrators={"owner"})
        return name

    def create_for_user(self, user, token, name):
        self.api("POST", "/user/repos", token, name=name, private=True)
        self.add_writer(f"{user}/{name}", "owner")

    def repo(self, name):
        return self.hub.repos[name.lower()]

    def first_push(self, name):
        """Here a push is complete when git returns."""
        return nullcontext()

    def issues(self, name):
        return self.api("GET", f"/repos/{name}/issues?state=all&per_page=100")

    def blockers(self, name, number):
        return self.api("GET", f"/repos/{name}/issues/{number}/dependencies/blocked_by")

    def add_writer(self, name, user):
        self.repo(name).writers.add(user)

    def accept_invitations(self, name):
        while self.repo(name).invitations:
            self.add_writer(name, self.repo(name).invitations.pop()["invitee"]["login"])

    def add_owner(self, organisation, user):
        self.hub.accounts[organisation].administrators.add(user)

    def set_topic(self, name, topic):
        self.api("PUT", f"/repos/{name}/topics", names=[topic])

    def close_and_delete_branch(self, name, number, branch):
        self.api("PATCH", f"/repos/{name}/issues/{number}", state="closed")
        self.repo(name).git("branch", "-D", branch)

    def protect(self, name, branch):
        conditions = {"ref_name": {"include": [f"refs/heads/{branch}"], "exclude": []}}
        fields = {"enforcement": "active", "conditions": conditions, "rules": [{"type": "deletion"}]}
        self.api("POST", f"/repos/{name}/rulesets", name="The owner's", **fields)

    def required_checks(self, name):
        rules = [rule for ruleset in self.repo(name).rulesets.values() for rule in ruleset["rules"]]
        lists = [
            rule["parameters"][rule["type"]] for rule in rules if rule["type"] == "required_status_checks"
        ]
        return [check["context"] for checks in lists for check in checks]

    def turn_actions_off(self, name):
        self.repo(name).actions["enabled"] = False

    def approve(self, name, number):
        self.api("POST", f"/repos/{name}/pulls/{number}/reviews", event="APPROVE")

    def merge(self, name, number, style, token):
        return self.call("PUT", f"/repos/{name}/pulls/{number}/merge", token, merge_method=style)

    def merge_as_owner(self, name, number):
        """With no approval, as the only person on a project does."""
        return self.merge(name, number, "merge", None)

    @contextmanager
    def runner(self, owner):
        """Yields `run(name, number, failures)`. GitHub supplies the runners."""
        yield lambda name, number, failures=None: run_jobs(self.repo(name), number, failures or {})


@contextmanager
def running_github(folder, is_enterprise=False):
    with running_hub(folder, is_enterprise) as hub:
        yield GitHub(hub)
