"""A small project in each language installs a dependency, builds and tests, with the default settings.

Each registry is a stand-in, which the person has configured as their mirror in another way.
"""

import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.guard.driver import put
from tests.sandbox import standins
from tests.support import tools

pytestmark = pytest.mark.slow
POM = (
    "<project><modelVersion>4.0.0</modelVersion><groupId>{}</groupId><artifactId>{}</artifactId>{}</project>"
)


@pytest.fixture
def registry(disk):
    (disk / "registry").mkdir()
    return disk / "registry"


@pytest.fixture
def use(monkeypatch):
    def put_on_path(program, *packages):
        found = shutil.which(program)
        folder = Path(found).parent if found else tools.conda(program, *packages)
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    return put_on_path


def write_zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def write_tarball(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))


def test_python_with_a_mirror_on_localhost(project, backend, home, registry):
    wheel = {"dep.py": "ANSWER = 42\n", "dep-1.dist-info/RECORD": ""}
    wheel["dep-1.dist-info/METADATA"] = "Metadata-Version: 2.1\nName: dep\nVersion: 1\n"
    wheel["dep-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    write_zip(registry / "simple/dep/dep-1-py3-none-any.whl", wheel)
    test = "import unittest, dep\nclass T(unittest.TestCase):\n    def test(self): assert dep.ANSWER == 42\n"
    put(project, {"test_app.py": test})

    with standins.mirror(registry) as mirror:
        url = f"http://localhost:{mirror.server_port}/simple"
        put(home, {".config/pip/pip.conf": f"[global]\r\nindex-url = {url}\r\n"})
        said = backend.shell(
            "python3 -m venv .venv && . .venv/bin/activate && pip install dep && python -m unittest"
        )

    assert "Ran 1 test" in said and "\nOK" in said and "[ocrew]" not in said, said


def test_node_with_a_mirror_at_a_private_address(project, backend, home, registry):
    package = {"name": "dep", "version": "1.0.0"}
    files = {"package/package.json": json.dumps(package), "package/index.js": "module.exports = 42"}
    write_tarball(registry / "dep.tgz", files)
    app = {"dependencies": {"dep": "1.0.0"}, "scripts": {"test": "node -p \"'answer ' + require('dep')\""}}
    put(project, {"package.json": json.dumps(app)})

    with standins.mirror(registry, "127.0.0.9") as mirror:
        url = f"http://127.0.0.9:{mirror.server_port}"
        versions = {"1.0.0": package | {"dist": {"tarball": f"{url}/dep.tgz"}}}
        put(registry, {"dep": json.dumps({"name": "dep", "versions": versions})})
        put(home, {".npmrc": f"registry={url}\ncache={home}/npm-cache\naudit=false\nupdate-notifier=false\n"})
        said = backend.shell("npm install && npm test")

    assert "answer 42" in said and "[ocrew]" not in said, said
    assert not (home / "npm-cache").exists()


def test_go_with_a_mirror_in_a_folder_and_gopath_elsewhere(
    project, backend, home, disk, registry, use, monkeypatch
):
    use("go", "go-nocgo")
    monkeypatch.setenv("GOPATH", str(disk / "gopath"))
    versions = registry / "example.test/dep/@v"
    module = {"go.mod": "module example.test/dep\n", "dep.go": "package dep\nconst Answer = 42\n"}
    write_zip(versions / "v1.0.0.zip", {f"example.test/dep@v1.0.0/{name}": module[name] for name in module})
    put(versions, {"v1.0.0.mod": module["go.mod"], "v1.0.0.info": '{"Version": "v1.0.0"}', "list": "v1.0.0"})
    put(home, {".config/go/env": f"GOPROXY=file://{registry}\nGOSUMDB=off\nCGO_ENABLED=0\n"})
    test = 'package app\nimport ("testing"; "example.test/dep")\n'
    test += "func TestIt(t *testing.T) { if dep.Answer != 42 { t.Fail() } }\n"
    put(project, {"go.mod": "module app\ngo 1.20\n", "app_test.go": test})

    said = backend.shell("go get example.test/dep@v1.0.0 && go test -vet=off -gcflags='all=-N -l' .")

    assert "ok  \tapp" in said and "[ocrew]" not in said, said
    assert not (disk / "gopath").exists()


def test_rust_with_cargo_home_elsewhere(project, backend, disk, registry, use, monkeypatch):
    use("cargo", "rust")
    monkeypatch.setenv(
        "RUSTUP_HOME", tools.ENVIRONMENT.get("RUSTUP_HOME", f"{tools.ENVIRONMENT['HOME']}/.rustup")
    )
    monkeypatch.setenv("CARGO_HOME", str(disk / "cargo"))
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    crate = {"dep-1.0.0/Cargo.toml": manifest.format("dep"), "dep-1.0.0/src/lib.rs": "pub const A: u8 = 42;"}
    write_tarball(registry / "dep.crate", crate)
    checksum = hashlib.sha256((registry / "dep.crate").read_bytes()).hexdigest()
    entry = {"name": "dep", "vers": "1.0.0", "deps": [], "cksum": checksum, "features": {}, "yanked": False}
    put(project, {"Cargo.toml": manifest.format("app") + '[dependencies]\ndep = "1"\n'})
    put(project, {"src/lib.rs": "#[test]\nfn it() { assert_eq!(dep::A, 42) }\n"})

    with standins.mirror(registry) as mirror:
        url = f"http://127.0.0.1:{mirror.server_port}"
        put(
            registry,
            {"config.json": json.dumps({"dl": url + "/{crate}.crate"}), "3/d/dep": json.dumps(entry)},
        )
        config = f'[source.crates-io]\nreplace-with = "ours"\n[source.ours]\nregistry = "sparse+{url}/"\n'
        put(disk, {"cargo/config.toml": config})
        said = backend.shell("cargo test --lib")

    assert "1 passed" in said and "[ocrew]" not in said, said
    assert os.listdir(disk / "cargo") == ["config.toml"]


def test_java_with_a_public_mirror_behind_the_persons_proxy(
    project, backend, home, disk, registry, use, monkeypatch
):
    """Maven's plugins are too many to stand in for, so it fetches an extension, and Java does the rest."""
    use("mvn", "maven", "openjdk")
    put(disk, {"Dep.java": "public class Dep { public static int answer() { return 42; } }"})
    subprocess.run(["javac", disk / "Dep.java"], check=True)
    for group, name, version in (("test", "dep", "1"), ("org.codehaus.plexus", "plexus-utils", "1.1")):
        stem = registry / group.replace(".", "/") / name / version / f"{name}-{version}"
        write_zip(Path(f"{stem}.jar"), {"Dep.class": (disk / "Dep.class").read_bytes()})
        put(registry, {f"{stem}.pom": POM.format(group, name, f"<version>{version}</version>")})
    extension = (
        "<extension><groupId>test</groupId><artifactId>dep</artifactId><version>1</version></extension>"
    )
    build = (
        f"<version>1</version><packaging>pom</packaging><build><extensions>{extension}</extensions></build>"
    )
    main = (
        'class App { public static void main(String[] a) { System.out.println("answer " + Dep.answer()); } }'
    )
    put(project, {"pom.xml": POM.format("test", "app", build), "App.java": main})
    ours = "<id>ours</id><mirrorOf>*</mirrorOf><url>http://192.0.2.1/</url>"
    put(home, {".m2/settings.xml": f"<settings><mirrors><mirror>{ours}</mirror></mirrors></settings>"})

    with standins.mirror(registry) as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.server_port}")
        said = backend.shell("mvn -B validate && java -cp ~/.m2/repository/test/dep/1/dep-1.jar App.java")

    assert "answer 42" in said and "[ocrew]" not in said, said
    assert os.listdir(home / ".m2") == ["settings.xml"]
