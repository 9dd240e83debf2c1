"""Run Copier itself, to ask the questions or to render a fork that ocrew cannot render directly.

It runs without `--trust`, so a template's tasks and extensions never run.
"""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import copier

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import read_bytes
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.project.discovery import ANSWERS_FILE
from ocrew_sync.rendering.answers import Given, with_answers
from ocrew_sync.rendering.files import Kind, Render, Rendered, is_executable, walk
from ocrew_sync.rendering.source import BUILTIN, Source


def render_with_copier(
    source: Source,
    given: dict[str, Given],
    last: dict[str, Given],
    folder_name: str,
    kind_of: Callable[[str], Kind],
    ask: bool = False,
) -> Render:
    with TemporaryDirectory(prefix="ocrew-copier-") as scratch:
        template, project = Path(scratch, "template"), Path(scratch, "project", folder_name)
        _copy_template(source, template)
        try:
            worker = copier.run_copy(
                str(template),
                project,
                data={name: answer.value for name, answer in given.items()},
                user_defaults={
                    name: answer.value for name, answer in last.items() if not name.startswith("_")
                },
                answers_file=ANSWERS_FILE,
                defaults=not ask,
                quiet=True,
                skip_tasks=True,
                settings=copier.Settings(),
            )
        except Exception as error:
            raise OcrewError(f"Copier cannot render the template: {error}", source.location) from None
        files = {}
        for path, entry in walk(project):
            if not entry.is_symlink():
                files[path] = Rendered(read_bytes(entry.path), is_executable(entry), kind_of(path))
    if ANSWERS_FILE not in files:
        raise OcrewError(f"the template must write {ANSWERS_FILE}", source.location)
    document = parse_yaml(files[ANSWERS_FILE].text, ANSWERS_FILE)
    text = with_answers(document, {"_src_path": source.location, "_commit": source.commit})
    files[ANSWERS_FILE] = Rendered(text.encode(), False, "merged")
    answers = {name: value for name, value in document.value.items() if not name.startswith("_")}
    return Render(answers, files, worker.answers.combined)


def _copy_template(source: Source, copy: Path) -> None:
    """Without its .git, Copier takes the folder as it is instead of choosing a tag."""

    def left_out(folder: str, names: list[str]) -> set[str]:
        if source.location == BUILTIN and Path(folder) == source.folder:
            # In a checkout, the built-in template lies among the rest of ocrew.
            return set(names) - {"copier.yml", "template", "guard"}
        return {".git", ".venv"}

    shutil.copytree(source.folder, copy, symlinks=True, ignore=left_out)
