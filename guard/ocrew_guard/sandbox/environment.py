"""The variables that let ordinary tools work inside the sandbox."""

from __future__ import annotations

import os

LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
# Package managers would otherwise follow their settings to the person's proxy, which is out of reach.
PROXY_VARIABLES = (
    *("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "CARGO_HTTP_PROXY", "PIP_PROXY"),
    *("npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"),
)
DROPPED = ("ALL_PROXY", "all_proxy", "TMP", "TEMP")


def for_network(proxy_port: int) -> dict[str, str]:
    variables = dict.fromkeys(PROXY_VARIABLES, f"http://127.0.0.1:{proxy_port}")
    variables["NO_PROXY"] = variables["no_proxy"] = ",".join(LOCAL_HOSTS)
    variables["NODE_USE_ENV_PROXY"] = "1"
    return variables


def for_java(proxy_port: int, home: str) -> dict[str, str]:
    """Java reads neither the proxy variables nor HOME. It leaves localhost out of the proxy by itself."""
    java = [f'"-Duser.home={home}"']
    for scheme in ("http", "https"):
        java += [f"-D{scheme}.proxyHost=127.0.0.1", f"-D{scheme}.proxyPort={proxy_port}"]
    # From 3.9 on, Maven heeds Java's proxy only when told to.
    maven = [f"-Daether.{part}.useSystemProperties=true" for part in ("connector.http", "transport.apache")]
    if " " not in home:  # Maven's script splits its options at spaces
        maven.append(f"-Dmaven.repo.local={home}/.m2/repository")
    # A daemon would keep the confinement of the command that started it, and then serve other roles.
    gradle = ["-Dorg.gradle.daemon=false"]
    added = {"JAVA_TOOL_OPTIONS": java, "MAVEN_OPTS": maven, "GRADLE_OPTS": gradle}
    return {name: " ".join([os.environ.get(name, ""), *options]).strip() for name, options in added.items()}


def for_a_read_only_worktree(temporary: str) -> dict[str, str]:
    """Where writes cannot be discarded, common tools are told to keep their caches elsewhere."""
    pytest_options = os.environ.get("PYTEST_ADDOPTS", "")
    return {
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTEST_ADDOPTS": f"{pytest_options} -o cache_dir={temporary}/pytest-cache".strip(),
        "COVERAGE_FILE": f"{temporary}/coverage",
        "HYPOTHESIS_STORAGE_DIRECTORY": f"{temporary}/hypothesis",
        "RUFF_CACHE_DIR": f"{temporary}/ruff-cache",
        "MYPY_CACHE_DIR": f"{temporary}/mypy-cache",
        "UV_NO_SYNC": "1",
        "CARGO_TARGET_DIR": f"{temporary}/cargo-target",
    }
