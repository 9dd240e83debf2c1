"""Short texts that several parts of the forge code write alike."""

LONGEST_TITLE = 200


def one_line(title: str) -> str:
    return " ".join(title.split())[:LONGEST_TITLE]
