"""Review the crew's change through several lenses, and put each blocking finding to a quorum."""

LENSES = ["correctness and edge cases", "security and secrets", "what the tests miss"]


async def put_to_quorum(name):
    """The guard counts up to three votes. The third is needed only if the first two differ."""
    brief = f"Ballot: {name}\nTry to refute this finding from the code, then vote."
    await parallel([agent(roles["reviewer"], brief), agent(roles["reviewer"], brief)])
    if any(finding["id"] == name and not finding["decided"] for finding in findings()):
        await agent(roles["reviewer"], brief)


phase("lenses")
await parallel([agent(roles["reviewer"], f"Review the change only for {lens}. {args}") for lens in LENSES])

phase("quorum")
await parallel([put_to_quorum(finding["id"]) for finding in findings() if finding["status"] == "blocking"])

findings()
