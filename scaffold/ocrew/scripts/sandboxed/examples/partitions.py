"""Split a job into parts; each is built, tested by another author and reviewed. Then commit."""

TEXTS = {"type": "array", "items": {"type": "string"}}
PART = {
    "type": "object",
    "properties": {"task": {"type": "string"}, "author": {"enum": roles["authors"]}, "paths": TEXTS},
    "required": ["task", "author", "paths"],
}
SUBAGENTS_PER_PART = 4


async def build(part):
    reply = await agent(part["author"], f"{part['task']}\nIt is a part of: {args}", paths=part["paths"])
    return part if is_done(reply) else None


async def write_tests(part):
    await agent(roles["tester"], f"Write tests for this, which another has built: {part['task']}")
    return part


async def review(part):
    brief = f"Give no verdict yet. List the real faults in {part['paths']}, built for: {part['task']}"
    faults = await agent(roles["reviewer"], brief, TEXTS)
    if faults:
        await agent(part["author"], "Fix these:\n" + "\n".join(faults), paths=part["paths"])
    return part


async def trouble():
    """What keeps the change from its commit, or nothing."""
    tests = await test()
    if not tests["passed"]:
        return f"The tests fail:\n{tests['output']}"
    await agent(roles["reviewer"], f"Review the whole change: {args}")
    return "" if gates()["review"] else f"The review has not approved it: {findings()}"


async def main():
    phase("split")
    most = max(1, (budget()["left"] - 1) // SUBAGENTS_PER_PART)
    brief = f"Give no verdict. Split this into up to {most} parts with disjoint paths: {args}"
    parts = await agent(roles["reviewer"], brief, {"type": "array", "items": PART, "maxItems": most})
    if not parts:
        return "The job was not split."

    phase("parts")
    built = await pipeline(parts, build, write_tests, review)
    if None in built:
        return {"not built": [part for part in parts if part not in built]}

    phase("gates")
    left = await trouble()
    for _ in range(budget()["fix_rounds"]):
        if left and await agent(parts[0]["author"], f"Fix this. {left}"):
            left = await trouble()
    return left or await agent(roles["committer"], f"Commit the change: {args}")


await main()
