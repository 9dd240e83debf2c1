"""What the person's package managers are configured with: mirrors, local folders, certificates and logins.

A project's own files, such as its .npmrc, do not count, because an agent can write them.
"""

from __future__ import annotations

import contextlib
import os
import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from ocrew_guard.core.files import change_time, read_text
from ocrew_guard.policy.tool_folders import locate, locate_all

MAX_FILE_BYTES = 200_000
CONFIG_FILES = (
    *("~/.config/pip/pip.conf", "~/.pip/pip.conf", "~/Library/Application Support/pip/pip.conf"),
    *("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "~/.config/uv/uv.toml", "/etc/uv/uv.toml"),
    *("~/.config/pypoetry/config.toml", "~/.config/pdm/config.toml", "~/.condarc", "~/.mambarc"),
    *("~/.npmrc", "/etc/npmrc", "/usr/etc/npmrc", "~/.yarnrc", "~/.yarnrc.yml", "~/.bunfig.toml"),
    *("~/.config/pnpm/rc", "~/.cargo/config.toml", "~/.cargo/config"),
    *("~/.config/go/env", "~/Library/Application Support/go/env"),
    *("~/.m2/settings.xml", "~/.m2/toolchains.xml", "/etc/maven/settings.xml", "~/.sbt/repositories"),
    *("~/.gradle/gradle.properties", "~/.gradle/init.gradle", "~/.gradle/init.gradle.kts"),
    *("~/.nuget/NuGet/NuGet.Config", "~/.gemrc", "~/.bundle/config", "~/.config/composer/config.json"),
)
# These name no mirrors, but may hold logins.
GIT_FILES = ("~/.gitconfig", "~/.config/git/config")
CONFIG_FOLDERS = ("~/.gradle/init.d",)
CONFIG_VARIABLES = (
    *("PIP_CONFIG_FILE", "UV_CONFIG_FILE", "CONDARC", "GOENV"),
    *("NPM_CONFIG_USERCONFIG", "NPM_CONFIG_GLOBALCONFIG"),
)
MIRROR_VARIABLE = re.compile(
    r"(PIP|UV|PDM|PIPENV|POETRY|NPM_CONFIG|YARN|COREPACK|BUN_CONFIG|CARGO|CONDA|BUNDLE|NVM|NODEJS)_"
    r"\w*(INDEX|FIND_LINKS|CONSTRAINT|REGISTR|MIRROR|CHANNEL)\w*"
    r"|GOPROXY|GOSUMDB|RUSTUP_DIST_SERVER|MVNW_REPOURL|HF_ENDPOINT|PLAYWRIGHT_DOWNLOAD_HOST"
)
CERTIFICATE_VARIABLE = re.compile(
    r"SSL_CERT_DIR|PIP_CERT|\w*(SSL_CERT_FILE|CA_BUNDLE|CA_CERTS|CAINFO|CAFILE|CA_FILE_PATH|SSL_ROOTS_FILE_PATH)"
)
JAVA_VARIABLES = ("JAVA_TOOL_OPTIONS", "MAVEN_OPTS", "GRADLE_OPTS")
COMMENT = re.compile(r"<!--.*?(?:-->|\Z)|^[ \t]*(?:[#;]|// )[^\n]*", re.DOTALL | re.MULTILINE)
URL = re.compile(r"""(?:https?|file)://[^\s"'<>,|]+""")
PATH = re.compile(r"""(?:^|[\s="'>,])(~?/[^\s"'<>,/][^\s"'<>,]*)""")
# What stands before the address of a mirror or the path of a certificate. Other settings open nothing.
MIRROR_KEY = re.compile(
    r"(?i)index|links|constraint|registr|mirror|repositor|channel|source|maven|nexus|artifactory|goproxy"
    r"|gosumdb|cert|ca_?(file|info|bundle)|ssl_verify|truststore|(jdk|java).?home|nodedir"
    r"|(^|[\s<\"'])(url|directory|value)\W*(uri\W*|sparse\+)?$|^\W*$"
)
LOGIN = re.compile(
    r"""(?i)(?:password|passphrase|token|secret|_auth|authident|api_?key)\w{0,20}["']?"""
    r"""(?:[ \t]*[=:>][ \t]*| value=)["']?([^\s"'<>$]+)|://(?:[^/\s:@]*:)?([^/\s:@$]+)@"""
)


class Configured(NamedTuple):
    files: tuple[str, ...]  # the configuration itself, which may hold logins
    paths: tuple[str, ...]  # local mirrors and certificates
    hosts: tuple[str, ...]  # each as HOST:PORT
    logins: frozenset[str]


def configured() -> Configured:
    files = list(locate_all(CONFIG_FILES + GIT_FILES).values())
    for folder in map(locate, CONFIG_FOLDERS):
        with contextlib.suppress(OSError):
            files += [os.path.join(folder, name) for name in os.listdir(folder)]
    values = []
    for name in os.environ:
        if name.upper() in CONFIG_VARIABLES:
            files.append(os.environ[name])
        elif MIRROR_VARIABLE.fullmatch(name.upper()) or CERTIFICATE_VARIABLE.fullmatch(name.upper()):
            values.append(os.environ[name])
        elif name in JAVA_VARIABLES:
            values += re.findall(r"trustStore=(\S+)", os.environ[name])
    stamps = tuple((path, change_time(path)) for path in files if os.path.isfile(path))
    return _read(stamps, tuple(values))


def logins_in(text: str) -> set[str]:
    return {named or in_url for named, in_url in LOGIN.findall(text)}


@lru_cache(maxsize=1)
def _read(stamps: tuple[tuple[str, int], ...], values: tuple[str, ...]) -> Configured:
    files = tuple(path for path, _ in stamps)
    lines = list(values)
    logins = logins_in("\n".join(values))
    for path in files:
        with contextlib.suppress(PermissionError):
            text = read_text(path, MAX_FILE_BYTES)
            logins |= logins_in(text)
            if path in map(locate, GIT_FILES):
                continue
            text = re.sub(r'(xmlns[\w:]*|xsi:schemaLocation)="[^"]*"', "", COMMENT.sub("", text))
            lines += filter(_names_a_mirror, text.splitlines())
    paths, hosts = [], []
    for line in lines:
        paths += [os.path.expanduser(path) for path in PATH.findall(line)]
        for url in URL.findall(line):
            with contextlib.suppress(ValueError):
                if url.startswith("file:"):
                    paths += _local_mirror(unquote(urlsplit(url).path))
                else:
                    hosts.append(_host_and_port(url))
    return Configured(files, tuple(dict.fromkeys(paths)), tuple(dict.fromkeys(hosts)), frozenset(logins))


def _names_a_mirror(line: str) -> bool:
    first = URL.search(line) or PATH.search(line)
    return bool(first and MIRROR_KEY.search(line[: first.start()]))


def _local_mirror(path: str) -> list[str]:
    """A Python index in a folder named `simple` links to files beside that folder."""
    path = os.path.normpath(path)
    if os.path.basename(path) != "simple":
        return [path]
    return [path, *(os.path.join(os.path.dirname(path), name) for name in ("packages", "files", "wheels"))]


def _host_and_port(url: str) -> str:
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    if parts.port:
        return host
    return f"{host}:443" if parts.scheme == "https" else f"{host}:80"
