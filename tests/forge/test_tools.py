import re

from ocrew.forge import views
from tests.forge.clones import OUTAGE, show_workflows_to_gitea
from tests.support.projects import git

GATES = "Crew-Authors: backend, qa\nCrew-Tests: passed\nCrew-Review: approved\nCrew-Override: claim: urgent"


def test_issues_labels_and_dependencies(clone, host):
    assert {tool.name for tool in clone.session(lambda client: client.list_tools()).tools} == {
        *("issue_list", "issue_read", "issue_create", "issue_update", "comment", "ci_status"),
        *("pr_list", "pr_read", "pr_diff", "pr_open", "pr_review"),
    }
    assert "Opened #1" in clone.tool("issue_create", title="Cart", body="One.\r\nTwo.", labels=["epic"])
    assert "#1 is open" in clone.tool("issue_create", refused=True, title=" Cart ", body="")
    assert "no label 'eipc'" in clone.tool("issue_create", refused=True, title="B", body="", labels=["eipc"])
    clone.tool("issue_create", title="Prices", body=f"The key is {host.token}.")
    assert clone.issues()[2]["body"] == f"The key is [{host.token_variable}]."

    clone.tool("issue_update", number=1, text="1, 2.", replaces="One.\nTwo.", add_dependencies=[2, 2])
    clone.tool("issue_update", number=1, text="Three.", title="Basket")
    assert "0 times" in clone.tool("issue_update", refused=True, number=1, text="x", replaces="Four")
    assert "cycle" in clone.tool("issue_update", refused=True, number=2, add_dependencies=[1])
    assert "dependencies" in clone.tool("issue_update", refused=True, number=1, state="closed")
    clone.tool("comment", number=1, body="Noted.")
    text = clone.tool("issue_read", number=1)
    assert re.match(r"#1 open: Basket \(epic\)\n.*\nWaits for #2 open: Prices\n\n1, 2.\n\nThree.\n", text)
    assert text.endswith("Noted.")

    assert clone.tool("issue_list", label="epic") == "#1 open: Basket (epic)"
    assert clone.tool("issue_list", search="Prices") == "#2 open: Prices"
    assert "no label" in clone.tool("issue_list", refused=True, label="eipc")
    changes = {"remove_dependencies": [2], "remove_labels": ["epic"], "add_labels": ["implementation"]}
    assert (
        clone.tool("issue_update", number=1, state="closed", **changes)
        == "#1 closed: Basket (implementation)"
    )
    assert "no issue #99" in clone.tool("issue_read", refused=True, number=99)
    clone.tool("issue_read", refused=True, number="1/../2")


def test_an_agent_neither_opens_nor_settles_an_escalation(clone):
    clone.publish("plan", "p", "Cart")
    clone.publish("escalation", "e", "Schema", plan="p")
    for change in ({"state": "closed"}, {"remove_labels": ["escalation"]}, {"title": "Fine"}):
        assert "only a person" in clone.tool("issue_update", refused=True, number=2, **change)
    clone.tool("issue_update", refused=True, number=1, remove_dependencies=[2])
    assert "crew_escalate" in clone.tool("issue_create", refused=True, title="[Escalation] x", body="")
    assert (clone.issues()[2]["state"], clone.blockers(1)) == ("open", [2])


def test_long_lists_are_paged(clone, monkeypatch):
    monkeypatch.setattr(views, "PAGE_ROWS", 2)
    for title in "abc":
        clone.api("POST", "/issues", title=title)
    first, second = (clone.tool("issue_list", page=page).splitlines() for page in (1, 2))
    assert first.pop() == "[ask for page 2 for more]"
    assert sorted(first + second) == ["#1 open: a", "#2 open: b", "#3 open: c"]


def test_a_pull_request_from_opening_to_review(clone, host, monkeypatch):
    bot, token = host.user(host.crew_scopes)
    host.add_writer(clone.name, bot)
    monkeypatch.setenv(host.token_variable, token)
    clone.api("POST", "/issues", title="Epic")
    clone.publish("plan", "p", "Cart", epic=1)
    clone.publish("escalation", "e", "Schema", plan="p")
    proposal = {"title": "Add the cart", "summary": "A cart.", "by_hand": ["Buy a hat"]}
    assert "Make a branch" in clone.tool("pr_open", refused=True, **proposal)
    git(clone.root, "switch", "-qc", "crew/cart")
    commit = clone.commit(
        "cart.py", "".join(f"line_{n} = {n}\n" for n in range(1500)), f"Add | cart\n\n{GATES}"
    )
    assert "Push it first" in clone.tool("pr_open", refused=True, **proposal)
    clone.push()
    assert "must not close" in clone.tool("pr_open", refused=True, issue=3, **proposal)
    assert (
        clone.tool("pr_open", issue=2, **proposal)
        == f"The pull request is at {clone.issues()[4]['html_url']}"
    )
    body = clone.issues()[4]["body"]
    assert "- Closes #2\n- Epic: #1\n- Escalation: #3 (still open)" in body
    assert f"| {commit[:10]} Add \\| cart | backend, qa | passed | approved |" in body
    assert "Override: claim: urgent" in body

    clone.api("PATCH", "/issues/4", body=f"Mine.\n{body.replace('[ ] Buy', '[x] Buy')}")
    later = clone.commit("notes.txt", "by a person")
    assert "Push it first" in clone.tool("pr_open", refused=True, **proposal)
    clone.push()
    assert (
        clone.tool("pr_open", issue=2, partial=True, **proposal)
        == f"The pull request is at {clone.issues()[4]['html_url']}"
    )
    body = clone.issues()[4]["body"]
    assert body.startswith("Mine.") and "- [x] Buy a hat" in body and "Part of #2" in body
    assert body.index(commit[:10]) < body.index(f"{later[:10]} Change | no record")
    assert clone.tool("pr_list") == "#4 open: Add the cart from crew/cart"
    assert "pull request" in clone.tool("issue_update", refused=True, number=4, state="closed")

    assert clone.tool("pr_diff", number=4).endswith("[page 1 of 2; ask for page 2 for more]")
    assert "+line_1499 = 1499" in clone.tool("pr_diff", number=4, page=2)
    assert "last one is 2" in clone.tool("pr_diff", refused=True, number=4, page=3)

    findings = [{"path": "cart.py", "line": 7, "text": "Unused."}]
    clone.tool("pr_review", number=4, verdict="changes", summary="See the note.", findings=findings)
    assert "cart.py:7: Unused." in clone.tool("pr_read", number=4)
    monkeypatch.setenv(host.token_variable, host.token)
    del clone.server
    clone.tool("pr_review", number=4, verdict="pass", summary="Good.")
    states = [review["state"].removesuffix("ED") for review in clone.api("GET", "/pulls/4/reviews")]
    assert states == ["COMMENT", "COMMENT"]

    assert "not a pass" in clone.tool("ci_status", number=4)
    for context, state in (("lint", "pending"), ("test", "failure"), ("lint", "success")):
        clone.api("POST", f"/statuses/{later}", context=context, state=state)
    assert clone.tool("ci_status") == f"{later[:10]}: failure\nsuccess: lint.\nfailure: test."


def test_a_pull_request_waits_out_an_outage(clone, proxy):
    git(clone.root, "switch", "-qc", "work")
    clone.commit("a.txt", "a")
    proxy.fault = lambda *_: OUTAGE
    assert "Carry on with local work" in clone.tool("issue_list", refused=True)
    assert "queued" in clone.tool("pr_open", title="Work", summary="Done.", by_hand=[])
    proxy.fault = lambda *_: None
    del clone.server
    assert clone.tool("pr_list") == "None."
    clone.push()
    assert clone.tool("pr_list") == "#1 open: Work from work"


def test_tools_explain_a_server_that_nobody_chose(clone, proxy):
    git(clone.root, "remote", "remove", "origin")
    git(clone.root, "config", "--remove-section", "ocrew")
    assert "a person confirms it" in clone.tool("issue_list", refused=True)
    assert proxy.requests == []


def test_a_failed_job_s_log_comes_with_the_checks(clone, host):
    show_workflows_to_gitea(clone)
    clone.push()
    git(clone.root, "switch", "-qc", "work")
    clone.commit("a.txt", "a")
    assert "not a pass" in clone.tool("ci_status")
    clone.push()
    clone.api("POST", "/pulls", head="work", base="main", title="Work")
    log = "installing\n" * 700 + f"\x1b[31mFAILED\x1b[0m test_sum with {host.token}\nPost job cleanup.\nnoise"
    with host.runner(clone.owner) as run:
        run(clone.name, 1, {"test": log})
    text = clone.tool("ci_status", number=1)
    assert re.match(r"\w{10}: failure\n", text) and re.search(r"success: .*rules", text)
    assert text.endswith(f"installing\nFAILED test_sum with [{host.token_variable}]")
    assert text.count("--- end of the log of") == 1 and len(text) < 7000


def test_a_label_is_the_same_in_any_case(clone):
    clone.api("POST", "/labels", name="Escalation", color="ff0000")
    clone.publish("escalation", "e", "Schema")
    assert clone.tool("issue_list", label="escalation") == "#1 open: [ESCALATION] Schema (Escalation)"
    assert len(clone.api("GET", "/labels")) == 1
    assert "crew_escalate" in clone.tool(
        "issue_create", refused=True, title="x", body="", labels=["ESCALATION"]
    )
