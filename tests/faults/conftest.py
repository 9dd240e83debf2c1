from tests.sandbox.conftest import backend, disk, home, pristine, project  # noqa: F401
