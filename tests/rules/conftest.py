from tests.guard.conftest import pristine, project  # noqa: F401
