"""The trailers on a commit that the guard made. CI and the pull request read them."""

PREFIX = "Crew-"
AUTHORS = "Crew-Authors"
TESTS = "Crew-Tests"
TEST_COMMAND = "Crew-Test-Command"
REVIEW = "Crew-Review"
OVERRIDE = "Crew-Override"
REQUESTED_BY = "Crew-Requested-By"
AGREED_BY = "Crew-Agreed-By"
COMMITTED_BY = "Crew-Committed-By"
TREE = "Crew-Tree"
PARENT = "Crew-Parent"


def appended(message: str, trailers: list[tuple[str, str]]) -> str:
    """The message with these trailers, and without any that a model wrote itself."""
    lines = [line for line in message.splitlines() if not line.strip().lower().startswith(PREFIX.lower())]
    block = "".join(f"{name}: {' '.join(value.split())}\n" for name, value in trailers)
    return "\n".join(lines).strip() + "\n\n" + block
