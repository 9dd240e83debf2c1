"""Have competing designs written for a question, and let a jury score them."""

ANGLES = ["the least code", "the easiest to change later", "the safest when things fail"]
JURORS = 5 if budget()["preset"] == "thorough" else 3
DESIGN = {"type": "string", "minLength": 1}

phase("designs")
brief = f"Give no verdict. Read the code, and design this in under 300 words: {args}\nAim for "
drafts = await parallel([agent(roles["reviewer"], brief + angle, DESIGN, "reasoning") for angle in ANGLES])
designs = [design for design in drafts if design]

phase("jury")
score = {"type": "integer", "minimum": 0, "maximum": 10}
scores = {"type": "array", "items": score, "minItems": len(designs), "maxItems": len(designs)}
listing = "\n\n".join(f"Design {number}:\n{design}" for number, design in enumerate(designs, 1))
brief = (
    f"Give no verdict. Score each design, in order, against the code and this question: {args}\n\n{listing}"
)
jurors = JURORS if len(designs) > 1 else 0
votes = await parallel([agent(roles["reviewer"], brief, scores) for _ in range(jurors)])

ranking = []
for place, design in enumerate(designs):
    ranking.append({"points": sum(vote[place] for vote in votes if vote), "design": design})
sorted(ranking, key=lambda entry: entry["points"], reverse=True)
