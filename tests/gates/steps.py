from tests.guard.driver import Agent, approve, commit, put, work
from tests.support.projects import git


def start_with(project, files):
    """Commit these files as a person."""
    put(project, files)
    git(project, "add", "-f", *files)
    git(project, "commit", "--no-verify", "-qm", "By a person")


def ignore(project, *patterns):
    with open(project / ".git/info/exclude", "a") as exclude:
        exclude.writelines(f"{pattern}\n" for pattern in patterns)


def gate(project, **args):
    with Agent(project, "qa") as qa:
        return qa.tool("crew_test", **args)


def devops(project, action, **args):
    with Agent(project, "devops") as agent:
        return agent.tool("crew_git", action=action, **args)


def deliver(project, files, **args):
    work(project, files)
    approve(project)
    return commit(project, **args)
