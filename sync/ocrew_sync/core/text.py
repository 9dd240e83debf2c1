"""Files as text: work on LF with no BOM, and give the owner's line endings and BOM back."""

import os
import stat

from ocrew_sync.core.errors import OcrewError

BOM = "\ufeff"
MAX_FILE_BYTES = 4_000_000


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    # Non-blocking, so that a named pipe in a repository cannot hang the run.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
            raise OcrewError("this is a pipe or a device; give an ordinary file", path)
        refuse_too_large(status.st_size, path)
        return os.read(descriptor, status.st_size + 1)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        os.close(descriptor)


def refuse_too_large(size: int, path: str | os.PathLike[str]) -> None:
    if size > MAX_FILE_BYTES:
        raise OcrewError(f"the file is larger than the limit of {MAX_FILE_BYTES // 10**6} MB", path)


def with_lf(data: bytes) -> bytes:
    # Looking for one byte is many times quicker than looking for two.
    return data.replace(b"\r\n", b"\n") if b"\r" in data else data


def decode(data: bytes) -> str:
    """Bytes that are not UTF-8 pass through to `encode` unchanged."""
    return with_lf(data).decode("utf-8", "surrogateescape").removeprefix(BOM)


def read_text(path: str | os.PathLike[str]) -> str:
    return decode(read_bytes(path))


def split_lines(text: str) -> list[str]:
    """Lines with their ends. `str.splitlines` would also split on form feeds and the like."""
    *whole, last = text.split("\n")
    lines = [line + "\n" for line in whole]
    if last:
        lines.append(last)
    return lines


def encode(text: str, like: bytes | None = None) -> bytes:
    """Encode with the BOM and line endings of `like`; in a mixed file each old line keeps its own."""
    if like and b"\r" in like:
        original = like.decode("utf-8", "surrogateescape").removeprefix(BOM)
        crlf, lines = original.count("\r\n"), original.count("\n")
        if crlf and crlf == lines:
            text = text.replace("\n", "\r\n")
        elif crlf:
            usual = "\r\n" if 2 * crlf > lines else "\n"
            text = _with_mixed_endings(text, original, usual)
    if like and like.startswith(BOM.encode()):
        text = BOM + text
    return text.encode("utf-8", "surrogateescape")


def _with_mixed_endings(text: str, original: str, usual: str) -> str:
    from difflib import SequenceMatcher  # rarely needed, and every command imports this module

    old, new = split_lines(original), split_lines(text)
    result = [line.replace("\n", usual) for line in new]
    matcher = SequenceMatcher(None, [line.replace("\r\n", "\n") for line in old], new)
    for old_at, new_at, size in matcher.get_matching_blocks():
        result[new_at : new_at + size] = old[old_at : old_at + size]
    return "".join(result)
