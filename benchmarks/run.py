"""Time ocrew beside Copier and cruft, as whole processes. Run: python benchmarks/run.py [PART...]"""

import itertools
import shutil
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

from scenario import (
    BIN,
    OCREW,
    OLD,
    answer_options,
    assert_updated,
    call,
    commit,
    edit_by_hand,
    make_cookiecutter,
    make_fleet,
    make_template,
    own_home,
)
from timing import Cost, medians, peak_megabytes, report, timed

from ocrew_sync.rendering.memory import cache_folder

LOOP_SAMPLE = 2


class Benchmarks:
    def __init__(self, scratch: Path) -> None:
        self.scratch, self.work = scratch, scratch / "work"
        self.template = make_template(scratch / "template")

    def on_copy(self, original: Path, *command: object, is_first: bool = False) -> Callable[[], Cost]:
        """With `is_first`, ocrew has not rendered this version of the template before."""

        def run() -> Cost:
            shutil.rmtree(self.work, ignore_errors=True)
            shutil.copytree(original, self.work)
            if is_first:
                shutil.rmtree(cache_folder("renders"), ignore_errors=True)
            cost = timed(*command, cwd=self.work)
            is_fleet = not (self.work / ".opencode").exists()
            assert_updated(*(self.work.iterdir() if is_fleet else [self.work]))
            return cost

        return run

    def copier_update(self, number: int) -> Callable[[], Cost]:
        project = self.scratch / f"copier{number}"
        if not project.exists():
            options = ["--defaults", "--vcs-ref", OLD, *answer_options(number)]
            call(BIN / "copier", "copy", *options, self.template, project)
            edit_by_hand(project, number)
            commit(project)
        return self.on_copy(project, BIN / "copier", "update", "--defaults")

    def cruft_update(self) -> Callable[[], Cost]:
        cookiecutter = make_cookiecutter(self.scratch / "cookiecutter", self.template)
        call(BIN / "cruft", "create", "--no-input", "--checkout", OLD, cookiecutter, cwd=self.scratch)
        edit_by_hand(self.scratch / "app", 0)
        commit(self.scratch / "app")
        return self.on_copy(self.scratch / "app", BIN / "cruft", "update", "-y")

    def one(self) -> None:
        ours = make_fleet(self.scratch / "one", self.template, 1) / "app0"
        update, cruft, first, again, committing, idle = medians(
            [
                self.copier_update(0),
                self.cruft_update(),
                self.on_copy(ours, OCREW, "sync", is_first=True),
                self.on_copy(ours, OCREW, "sync"),
                self.on_copy(ours, OCREW, "sync", "--commit"),
                lambda: timed(OCREW, "sync", cwd=self.work),
            ]
        )
        for work, cost in (
            ("sync, 1 repo, renders remembered", again),
            ("sync, 1 repo, first render", first),
        ):
            report(work, cost, "copier update", update)
            report(work, cost, "cruft update", cruft)
        report("sync --commit, 1 repo", committing)
        report("sync, 1 repo, nothing to do", idle)

    def fleet(self) -> None:
        loop = [self.copier_update(number) for number in range(LOOP_SAMPLE)]
        hundred = make_fleet(self.scratch / "hundred", self.template, 100)
        ours = [
            self.on_copy(hundred, OCREW, "sync", is_first=True),
            lambda: timed(OCREW, "sync", cwd=self.work),
        ]
        sync, idle, *updates = medians([*ours, *loop], rounds=3)
        mean = Cost(*map(statistics.mean, zip(*updates, strict=True)))
        report("sync, 100 repos", sync, f"copier update, {LOOP_SAMPLE} timed, scaled", mean.times(100))
        report("sync, 100 repos, nothing to do", idle)

    def thousand(self) -> None:
        thousand = make_fleet(self.scratch / "thousand", self.template, 1000)
        sync = (OCREW, "sync")
        runs = {
            "sync --dry-run, 1,000 repos": lambda: timed(*sync, "--dry-run", thousand),
            "sync, 1,000 repos": self.on_copy(thousand, *sync),
            "sync, 1,000 repos, nothing to do": lambda: timed(*sync, self.work),
        }
        for work, cost in zip(runs, medians(list(runs.values()), rounds=3), strict=True):
            report(work, cost)
        print(f"{'sync, 1,000 repos, peak memory':36}{peak_megabytes(*sync, thousand):8.0f} MB")

    def new(self) -> None:
        def into_new_folder(*command: object) -> Cost:
            """Each project has a name of its own, as it would for a person."""
            return timed(*command, self.scratch / f"new{next(numbers)}")

        numbers = itertools.count()
        ours, theirs = medians(
            [
                lambda: into_new_folder(OCREW, "new", "--defaults"),
                lambda: into_new_folder(BIN / "copier", "copy", "--defaults", self.template),
            ]
        )
        report("new --defaults, with git set-up", ours, "copier copy", theirs)

    def quick(self) -> None:
        project = self.scratch / "quick"
        call(OCREW, "new", project)
        commands = (["check"], ["explain", "backend", "bash", "npm test && git push"], ["status"], ["--help"])
        runs = [lambda words=words: timed(OCREW, *words, cwd=project) for words in commands]
        version, *costs = medians([lambda: timed(BIN / "copier", "--version"), *runs], rounds=7)
        for words, cost in zip(commands, costs, strict=True):
            report(words[0], cost, "copier --version", version)


if __name__ == "__main__":
    with own_home() as home:
        benchmarks = Benchmarks(home)
        for part in sys.argv[1:] or ["one", "fleet", "new", "quick"]:
            getattr(benchmarks, part)()
