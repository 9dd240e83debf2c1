"""Time ocrew beside Copier and cruft, as whole processes. Run: python benchmarks/run.py [PART...]"""

import compileall
import os
import platform
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import scaling
from scenario import (
    BIN,
    CHECKOUT,
    OLD,
    answer_options,
    assert_updated,
    call,
    commit,
    edit_by_hand,
    make_cookiecutter,
    make_fleet,
    make_template,
)
from timing import Cost, medians, peak_megabytes, report, timed

import guard

LOOP_SAMPLE = 5
IDENTITY = "[user]\nname = Benchmark\nemail = benchmark@example.test\n"


class Benchmarks:
    def __init__(self, scratch: Path) -> None:
        self.scratch, self.work = scratch, scratch / "work"
        self.template = make_template(scratch / "template")

    def on_copy(self, original: Path, *command: object) -> Callable[[], Cost]:
        def run() -> Cost:
            shutil.rmtree(self.work, ignore_errors=True)
            shutil.copytree(original, self.work)
            cost = timed(*command, cwd=self.work)
            assert_updated(*(path.parent for path in self.work.glob("**/.opencode")))
            return cost

        return run

    def copier_project(self, number: int) -> Path:
        project = self.scratch / f"copier{number}"
        if not project.exists():
            call(
                BIN / "copier",
                "copy",
                "--defaults",
                "--vcs-ref",
                OLD,
                *answer_options(number),
                self.template,
                project,
            )
            edit_by_hand(project, number)
            commit(project)
        return project

    def one(self) -> None:
        ours = make_fleet(self.scratch / "one", self.template, 1) / "app0"
        commit(ours)
        cookiecutter = make_cookiecutter(self.scratch / "cookiecutter", self.template)
        call(BIN / "cruft", "create", "--no-input", "--checkout", OLD, cookiecutter, cwd=self.scratch)
        edit_by_hand(self.scratch / "app", 0)
        commit(self.scratch / "app")
        sync, update, cruft = medians(
            [
                self.on_copy(ours, BIN / "ocrew", "sync"),
                self.on_copy(self.copier_project(0), BIN / "copier", "update", "--defaults"),
                self.on_copy(self.scratch / "app", BIN / "cruft", "update", "-y"),
            ]
        )
        report("sync, 1 repo", sync, "copier update", update)
        report("sync, 1 repo", sync, "cruft update", cruft)

    def fleet(self) -> None:
        loop = [
            self.on_copy(self.copier_project(n), BIN / "copier", "update", "--defaults")
            for n in range(LOOP_SAMPLE)
        ]
        hundred = make_fleet(self.scratch / "hundred", self.template, 100)
        sync, *updates = medians([self.on_copy(hundred, BIN / "ocrew", "sync"), *loop], rounds=3)
        mean = Cost(*map(statistics.mean, zip(*updates, strict=True)))
        report("sync, 100 repos", sync, f"copier update, {LOOP_SAMPLE} timed, scaled", mean.times(100))

    def thousand(self) -> None:
        thousand = make_fleet(self.scratch / "thousand", self.template, 1000)
        sync = (BIN / "ocrew", "sync")
        runs = {
            "sync --dry-run, 1,000 repos": lambda: timed(*sync, "--dry-run", thousand),
            "sync, 1,000 repos": self.on_copy(thousand, *sync),
            "sync, 1,000 repos, nothing to do": lambda: timed(*sync, self.work),
        }
        for work, cost in zip(runs, medians(list(runs.values()), rounds=3), strict=True):
            report(work, cost)
        print(f"{'sync, 1,000 repos, peak memory':36}{peak_megabytes(*sync, thousand):8.0f} MB")

    def new(self) -> None:
        def into_empty_folder(*command: object) -> Cost:
            shutil.rmtree(self.work, ignore_errors=True)
            return timed(*command, self.work)

        ours, theirs = medians(
            [
                lambda: into_empty_folder(BIN / "ocrew", "new", "--defaults"),
                lambda: into_empty_folder(BIN / "copier", "copy", "--defaults", self.template),
            ]
        )
        report("new --defaults, with git set-up", ours, "copier copy", theirs)

    def quick(self) -> None:
        project = self.scratch / "quick"
        call(BIN / "ocrew", "new", project)
        commands = (["check"], ["explain", "backend", "bash", "npm test && git push"], ["status"], ["--help"])
        runs = [lambda words=words: timed(BIN / "ocrew", *words, cwd=project) for words in commands]
        version, *costs = medians([lambda: timed(BIN / "copier", "--version"), *runs], rounds=15)
        for words, cost in zip(commands, costs, strict=True):
            report(words[0], cost, "copier --version", version)

    def scaling(self) -> None:
        scaling.measure(self.scratch / "scaling")

    def guard(self) -> None:
        for size, figures in guard.measure().items():
            print(f"guard, {size}: " + ", ".join(f"{name} {value}" for name, value in figures.items()))


def main(parts: Sequence[str]) -> None:
    # An installer compiles the package; a checkout has to catch up.
    for package in ("scaffold", "sync"):
        compileall.compile_dir(CHECKOUT / package, quiet=1)
    machine = f"{platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
    print(f"Python {platform.python_version()}, {machine}")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, ".gitconfig").write_text(IDENTITY)
        os.environ |= {"HOME": scratch, "XDG_CACHE_HOME": f"{scratch}/cache"}
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        benchmarks = Benchmarks(Path(scratch))
        for part in parts:
            getattr(benchmarks, part)()


if __name__ == "__main__":
    main(sys.argv[1:] or ["one", "fleet", "thousand", "new", "quick", "scaling", "guard"])
