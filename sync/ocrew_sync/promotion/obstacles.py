"""A house rule has a fixed place in an agent's rules, where it may mean something else than a hand edit."""

from collections.abc import Collection, Iterator, Sequence

from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.wildcard import examples
from ocrew_sync.permissions.neighbours import Neighbours
from ocrew_sync.permissions.rules import witnesses
from ocrew_sync.promotion.edit import Addition, Edit
from ocrew_sync.promotion.project import Project, rule_entry, rules_in


class Surroundings:
    """An agent's rules, from which each lifted rule is judged among the others that are not being lifted."""

    def __init__(self, rules: Sequence[Rule], lifted: Collection[Rule]) -> None:
        self.positions = {rule: position for position, rule in enumerate(rules)}
        self.others = Neighbours(rule for rule in rules if rule not in lifted)

    def around(self, rule: Rule) -> Neighbours:
        rules = [self.others.rules[position] for position in self.others.of(rule)]
        if rule in self.positions:
            rules.append(rule)
        return Neighbours(sorted(rules, key=lambda rule: self.positions[rule]))


def with_obstacles(project: Project, path: str, mine: str, edits: Sequence[Edit]) -> Iterator[Edit]:
    """The edits of one agent file. Its rules are rendered together, since a render for each would be slow."""
    rules = [rule for rule in map(_rule_of, edits) if rule]
    obstacles = _obstacles(project, path, mine, edits[0].agents[0], rules) if rules else {}
    for edit in edits:
        rule = _rule_of(edit)
        yield edit.blocked(obstacles[rule]) if rule in obstacles else edit


def _rule_of(edit: Edit) -> Rule | None:
    if edit.additions and edit.additions[0].answer == "house_rules":
        return Rule(**edit.additions[0].entry)
    return None


def _obstacles(project: Project, path: str, mine: str, agent: str, rules: list[Rule]) -> dict[Rule, str]:
    entries = {rule: {"agents": [agent], **rule_entry(rule)} for rule in rules}
    faults = project.template.faults("house_rules", list(entries.values()), project.present)
    obstacles = {rules[position]: cause for position, cause in faults.items()}
    lifted = {rule: entry for rule, entry in entries.items() if rule not in obstacles}
    render = project.render_with([Addition("house_rules", entry) for entry in lifted.values()], [path])
    if path not in render.files:
        return dict.fromkeys(rules, "the template no longer has this agent")
    old, own = set(rules_in(path, project.texts[path])), rules_in(path, mine)
    by_hand = Surroundings(own, set(own) - old)
    by_house = Surroundings(rules_in(path, render.files[path].text), lifted)
    spelt = {rule["pattern"] for rule in render.house_rules}
    for rule in lifted:
        if rule.pattern not in spelt:
            obstacles[rule] = "it matches nothing as it is written; `ocrew check` says why"
        elif cause := _difference(rule, by_hand.around(rule), by_house.around(rule)):
            obstacles[rule] = cause
    return obstacles


def _difference(lifted: Rule, here: Neighbours, there: Neighbours) -> str | None:
    """How the rule would act otherwise in a house's agent (`there`) than in the edited one (`here`)."""
    tool, takes_effect = examples(lifted.tool)[0], False
    for text in witnesses(lifted.pattern, here.rules):
        if there.decide(tool, text) != lifted:
            continue
        takes_effect = True
        by_hand = here.decide(tool, text)
        if by_hand and by_hand.action != lifted.action:
            return f"as a house rule it would also turn `{text}` from {by_hand.action} to {lifted.action}"
    return None if takes_effect else "the crew's protections outrank it as a house rule"
