"""What a repository on the forge needs before a crew works with it, as steps that can be shown or taken."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from ocrew.forge import protection
from ocrew.forge.checkout import first_push, main_branch, remotes, required_checks
from ocrew.forge.client import Forge, ForgeError, Json
from ocrew.forge.location import Location, read_answers, repository_of
from ocrew.forge.repository import LABELS, Repository
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import git

SECONDS_FOR_FIRST_PUSH = 30


class Wishes(NamedTuple):
    public: bool = False
    approvals: int | None = None
    mergers: Sequence[str] = ()
    bot: str = ""


class Step(NamedTuple):
    subject: str
    detail: str
    take: Callable[[], object] | None = None
    """None if the forge is already as wanted."""


class Setup(NamedTuple):
    repo: Repository
    steps: list[Step]
    notices: list[str]


def plan(root: Path, forge: Forge, location: Location, wishes: Wishes) -> Setup:
    """Only reads, and raises before any step is taken if one is bound to fail."""
    login = forge.get("/user")["login"]
    answers = read_answers(root)
    default_name = re.sub(r"[^A-Za-z0-9_.-]+", "-", str(answers.get("project_name") or root.name)).strip("-.")
    repo = Repository(forge, location.repository or f"{login}/{default_name or 'project'}")
    owner = _account(forge, repo.name.partition("/")[0])
    for name in filter(None, [*wishes.mergers, wishes.bot]):
        _account(forge, name)
    if wishes.bot and wishes.bot.lower() in (name.lower() for name in wishes.mergers):
        raise OcrewError("The crew's account (--bot) must not be one that merges (--merger).")
    details = forge.find(repo.path)
    if details and (details["archived"] or details["mirror"] or not details["permissions"]["admin"]):
        raise OcrewError(
            f"Set-up needs a repository that takes pushes and that {login} administers: {repo.url}"
        )
    if details is None and owner["login"] != login and not forge.find(f"/orgs/{owner['login']}"):
        raise OcrewError(f"FORGEJO_TOKEN belongs to {login}, who cannot create {repo.name} for another user.")

    filled = bool(details and not details["empty"])
    branch = details["default_branch"] if filled else main_branch(root)
    remote, remote_step = _remote(root, repo)
    # Protection would refuse the first push too, so that comes before it.
    steps = [
        _repository(repo, details, login, branch, wishes.public),
        remote_step,
        Step("first push", branch, None if filled else partial(_fill, root, repo, remote, branch)),
        _labels(repo, exists=bool(details)),
        *_bot(repo, wishes.bot, exists=bool(details)),
        _protection(repo, branch, required_checks(root), wishes, exists=bool(details), filled=filled),
    ]
    notices = list(_notices(owner, login, details, wishes))
    if changes := " ".join(_answers_to_change(answers, repo)):
        notices.append(f"The agents' forge tools lead here after: ocrew sync {changes}")
    if remote != "origin":
        notices.append(f"origin leads elsewhere. For pull requests, have devops push to the remote {remote}.")
    return Setup(repo, steps, notices)


def _answers_to_change(answers: Json, repo: Repository) -> Iterator[str]:
    if not str(answers.get("forge_url") or "").lower().startswith(repo.forge.url.lower()):
        yield f"-d forge_url={repo.forge.url}"
    if str(answers.get("forge_repo") or repo.name).lower() != repo.name.lower():
        yield f"-d forge_repo={repo.name}"


def _account(forge: Forge, name: str) -> Json:
    if (account := forge.find(f"/users/{quote(name, safe='')}")) is None:
        raise OcrewError(f"{forge.url} has no user or organisation {name!r} that FORGEJO_TOKEN can see.")
    return dict(account)


def _repository(repo: Repository, details: Json | None, login: str, branch: str, public: bool) -> Step:
    private = details["private"] if details else not public
    owner, name = repo.name.split("/")
    path = "/user/repos" if owner.lower() == login.lower() else f"/orgs/{owner}/repos"
    create = partial(repo.forge.send, "POST", path, name=name, private=private, default_branch=branch)
    return Step(
        "repository", f"{repo.name} ({'private' if private else 'public'})", None if details else create
    )


def _remote(root: Path, repo: Repository) -> tuple[str, Step]:
    present = remotes(root)
    for name, address in present.items():
        if (repository_of(address, repo.forge.url) or "").lower() == repo.name.lower():
            return name, Step("remote", name)
    name = next((name for name in ("origin", "forge") if name not in present), "")
    if not name:
        raise OcrewError(f"The remotes origin and forge both lead elsewhere. Add one for {repo.url}.git")
    return name, Step("remote", name, partial(git, root, "remote", "add", name, f"{repo.url}.git"))


def _fill(root: Path, repo: Repository, remote: str, branch: str) -> None:
    first_push(root, repo.forge.url, remote, branch)
    # The forge takes a first push in behind the scenes, and until then fails calls about its branches.
    deadline = time.monotonic() + SECONDS_FOR_FIRST_PUSH
    while repo.forge.get(repo.path)["empty"] and time.monotonic() < deadline:
        time.sleep(0.1)


def _labels(repo: Repository, exists: bool) -> Step:
    present = repo.labels() if exists else {}
    missing = [name for name in LABELS if name not in present]
    return Step("labels", ", ".join(missing or LABELS), partial(repo.label_ids, missing) if missing else None)


def _bot(repo: Repository, name: str, exists: bool) -> Iterator[Step]:
    if not name:
        return
    path = f"{repo.path}/collaborators/{name}"
    access = repo.forge.get(f"{path}/permission")["permission"] if exists else "none"
    if access in ("admin", "owner"):
        raise OcrewError(f"{name} administers {repo.name}, so no protection would hold the crew's token.")
    grant = partial(repo.forge.send, "PUT", path, permission="write")
    yield Step("crew account", f"{name} can write", None if access == "write" else grant)


def _protection(
    repo: Repository, branch: str, checks: Sequence[str], wishes: Wishes, exists: bool, filled: bool
) -> Step:
    path = f"{repo.path}/branch_protections"
    rules = {rule["rule_name"]: rule for rule in (repo.forge.get(path) if exists else [])}

    def in_force() -> str:
        return str((repo.branch(branch) or {}).get("effective_branch_protection_name") or branch)

    # A rule with a wildcard also covers other branches, so the branch gets a stricter copy of it.
    ruling = in_force() if filled else branch
    rule = protection.settings(rules.get(ruling, {}))
    changes = protection.tightened(rule, checks, wishes.approvals, wishes.mergers)

    def protect() -> None:
        if branch not in rules:
            repo.forge.send("POST", path, rule_name=branch, **rule | changes)
        elif ruling == branch:
            repo.forge.send("PATCH", f"{path}/{quote(branch, safe='')}", **rule | changes)
        if ruling != branch and (first := in_force()) != branch:
            raise ForgeError(
                f"The rule {first!r} goes before {branch!r}. Reorder: {repo.url}/settings/branches"
            )
        if missing := protection.tightened(
            repo.forge.get(f"{path}/{quote(branch, safe='')}"), checks, wishes.approvals, wishes.mergers
        ):
            raise ForgeError(f"The forge did not take {', '.join(missing)}. A merger needs write access.")

    return Step("protection", f"{branch}: {protection.summary(rule | changes)}", protect if changes else None)


def _notices(owner: Json, login: str, details: Json | None, wishes: Wishes) -> Iterator[str]:
    private = details["private"] if details else not wishes.public
    if private and owner["visibility"] != "private":
        who = "anyone" if owner["visibility"] == "public" else "every signed-in user"
        yield (
            f"The package registry of {owner['login']} is open to {who}: packages follow their owner's "
            "visibility, not the repository's. For private images, use a private organisation."
        )
    if details and private == wishes.public:
        yield f"The repository was already {'private' if private else 'public'}, and stays so."
    if not wishes.bot:
        yield (
            f"{login} administers the repository and can merge past its protection. Give the crew the token "
            "of a separate account, and add that with --bot USER."
        )
