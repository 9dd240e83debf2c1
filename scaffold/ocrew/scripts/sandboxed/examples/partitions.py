"""Split a job into parts; each is built, tested by another author and reviewed. Then commit."""

TEXT = {"type": "string"}
PART = {
    "type": "object",
    "properties": {"task": TEXT, "author": TEXT, "paths": {"type": "array", "items": TEXT, "minItems": 1}},
    "required": ["task", "author", "paths"],
}
limits = budget()


async def build(part):
    reply = await agent(part["author"], f"{part['task']}\nIt is a part of: {args}", paths=part["paths"])
    return part if is_done(reply) else None


async def write_tests(part):
    await agent(roles["tester"], f"Write tests for this, which another has built: {part['task']}")
    return part


async def review(part):
    brief = f"Give no verdict yet. List the real faults in {part['paths']}, built for: {part['task']}"
    faults = await agent(roles["reviewer"], brief, {"type": "array", "items": TEXT})
    if faults:
        await agent(part["author"], "Fix these:\n" + "\n".join(faults), paths=part["paths"])
    return part


async def trouble():
    """What keeps the change from its commit, or nothing."""
    tests = await test()
    if not tests["passed"]:
        return tests["output"]
    await agent(roles["reviewer"], f"Review the whole change: {args}")
    return "\n".join(f"{one['path']}: {one['message']}" for one in findings() if one["status"] == "blocking")


phase("split")
most = max(1, (limits["left"] - 1) // 4)
brief = f"Give no verdict. Split this into up to {most} parts with disjoint paths: {args}\n"
brief += "A part's author is the role that builds it: backend, frontend or writer."
parts = await agent(roles["reviewer"], brief, {"type": "array", "items": PART, "maxItems": most}) or []

phase("parts")
built = [part for part in await pipeline(parts, build, write_tests, review) if part]

phase("gates")
left = await trouble() if built and built == parts else "Not every part was built."
for _ in range(limits["fix_rounds"]):
    if left and built == parts and built and await agent(built[0]["author"], f"Fix this:\n{left}"):
        left = await trouble()

left or await agent(roles["committer"], f"Commit the change: {args}")
