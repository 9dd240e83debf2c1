"""The launcher of the guard in source.txt. Run it as `python3 -I .ocrew/guard COMMAND`."""

from __future__ import annotations

import contextlib
import marshal
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

HERE = os.path.dirname(os.path.abspath(__file__))
SOURCE = os.path.join(HERE, "source.txt")
CACHE = os.path.join(HERE, "__pycache__", f"source.{sys.implementation.cache_tag}")
# In source.txt, a line with this and a path begins each module.
SEPARATOR = "\n#### "
PYC_HEADER_BYTES = 16


def compile_modules() -> dict[str, bytes]:
    with open(SOURCE, encoding="utf-8-sig") as file:
        notice, *parts = file.read().split(SEPARATOR)
    modules = {}
    lines_above = notice.count("\n") + 2
    for part in parts:
        path, _, text = part.partition("\n")
        # The blank lines make a traceback point at the right line of source.txt.
        code = compile("\n" * lines_above + text, SOURCE, "exec", dont_inherit=True)
        modules[path.removesuffix(".py").replace("/", ".")] = marshal.dumps(code)
        lines_above += part.count("\n") + 1
    return modules


def load_modules() -> dict[str, bytes]:
    """The compiled modules by name, from a cache that holds until source.txt is written again."""
    status = os.stat(SOURCE)
    # A copy or a clone cannot bring these along, so a cache that came with the project is never used.
    stamp = (status.st_ino, status.st_size, status.st_ctime_ns)
    with contextlib.suppress(OSError, EOFError, ValueError, TypeError), open(CACHE, "rb") as file:
        cached_stamp, cached = marshal.loads(file.read())
        if cached_stamp == stamp:
            return dict(cached)
    modules = compile_modules()
    draft = f"{CACHE}.{os.getpid()}"
    with contextlib.suppress(OSError):
        os.makedirs(os.path.dirname(CACHE), exist_ok=True)
        with open(draft, "wb") as written:
            marshal.dump((stamp, modules), written)
        os.replace(draft, CACHE)
    with contextlib.suppress(OSError):
        os.remove(draft)
    return modules


def remove_cache_if_cut_short(folder: str) -> None:
    """On a full disk Python stores a part of a compiled launcher, and could then never run it again."""
    path = os.path.join(folder, "__pycache__", f"__main__.{sys.implementation.cache_tag}.pyc")
    with contextlib.suppress(OSError), open(path, "rb") as file:
        try:
            marshal.loads(file.read()[PYC_HEADER_BYTES:])
        except (EOFError, ValueError):
            os.remove(path)


class Importer:
    def __init__(self) -> None:
        self.modules = load_modules()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_package = f"{name}.__init__" in self.modules
        if is_package or name in self.modules:
            return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]
        if name.partition(".")[0] == "ocrew_guard":
            # An installed ocrew must not stand in for a damaged source.txt.
            raise ImportError(f"{SOURCE} lacks {name}. Restore it from git, or run `ocrew sync`.")
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        module.__file__ = SOURCE
        code = self.modules.get(module.__name__) or self.modules[f"{module.__name__}.__init__"]
        exec(marshal.loads(code), module.__dict__)


if sys.version_info < (3, 9):  # noqa: UP036
    sys.exit("ocrew: the guard needs Python 3.9 or newer as `python3`.")
sys.meta_path.insert(0, Importer())


def run(words: list[str]) -> int:
    """Imports only the part of the guard that is asked for."""
    crew_dir = os.path.dirname(HERE)
    if words == ["serve"]:
        from ocrew_guard.opencode import resident

        return resident.main(crew_dir)
    if words == ["event"]:
        from ocrew_guard.opencode import events

        return events.main(crew_dir)
    from ocrew_guard.cli.main import main

    return main(crew_dir, words)


if __name__ == "__main__":
    remove_cache_if_cut_short(HERE)
    sys.exit(run(sys.argv[1:]))
