from tests.guard.conftest import pristine, project, routed  # noqa: F401
