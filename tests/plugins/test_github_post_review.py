import pytest

from support.git import commit, git
from support.github import GitHubStandIn
from support.github_drafts import shown, texts_of
from support.github_polls import client_of, external_id
from support.github_records import LineComment
from support.github_server import Failure
from wipline.plugins import ActionContext, Failed, Workplace
from wipline.plugins.github.findings import Finding, Place, findings_in
from wipline.plugins.github.post_review import PostReview, PostReviewSettings

WHOLE = "_About the whole change:_\n\n"
REVIEW = "Nearly.\n\n- change.txt:1 is wrong.\n- change.txt: has no test."
POSTED = [
    ("change.txt", None, f"{WHOLE}Nearly."),
    ("change.txt", 1, "change.txt:1 is wrong."),
    ("change.txt", None, "change.txt: has no test."),
]


@pytest.fixture
def github(node_modules):
    with GitHubStandIn(node_modules) as stand_in:
        yield stand_in


@pytest.fixture
def pull(github):
    return github.add()[0]


@pytest.fixture
def edit(github, tmp_path):
    """A pull request that adds a.py, and changes line 20 of the 40 in b.py."""
    git(tmp_path, "clone", github.repository(github.repository_name), "clone")
    folder, lines = tmp_path / "clone", "".join(f"line {n}\n" for n in range(1, 41))
    commit(folder, "b.py", lines)
    git(folder, "push", "origin", "master")
    commit(folder, "b.py", lines.replace("line 20", "changed"))
    commit(folder, "a.py")
    git(folder, "push", "origin", "HEAD:refs/heads/edit")
    return github.add(head="edit", from_a_real_branch=True)[0]


async def post(github, pull, result=REVIEW, *, read=None, **fields):
    usual = {
        "run_id": "run",
        "item_id": external_id(github, pull),
        "url": f"{github.url}/pull",
        "place": Workplace(folder=None, command=(), ref_commit=read),
    }
    async with client_of(github) as http:
        context = ActionContext(
            task_id="task", title="Review", result=result, http_for=lambda _: http, **usual | fields
        )
        await PostReview().run(PostReviewSettings(), context)


def everything(pull):
    return [(review.state, shown(review.body), texts_of(review)) for review in pull.reviews]


async def test_a_review_is_pending_at_its_commit_and_all_of_it_outlasts_the_submit_dialog(github, pull):
    await post(github, pull, read=github.head_commit(pull))

    (review,) = pull.reviews
    assert (review.state, review.commit) == ("PENDING", github.head_commit(pull))
    github.submit(review)
    assert texts_of(review) == POSTED


@pytest.mark.parametrize("answer", ["no thread", "refused", "never shown"])
async def test_a_place_outside_the_diff_loses_nothing(github, edit, answer):
    github.outside_the_diff = answer
    findings = ["b.py:2 Far.", "b.py:19-21 Near.", "b.py:22-30 Half.", "c.py:7 Unchanged.", "a.py:1 New."]

    await post(github, edit, "\n".join(f"1. {each}" for each in findings))

    (review,) = edit.reviews
    assert texts_of(review) == [
        ("b.py", None, "b.py:2 Far."),
        ("b.py", 21, "b.py:19-21 Near."),
        ("b.py", 22, "b.py:22-30 Half."),
        ("a.py", None, "_About a file outside this change:_\n\nc.py:7 Unchanged."),
        ("a.py", 1, "a.py:1 New."),
    ]
    assert review.comments[1].thread.start_line == 19


@pytest.mark.parametrize("known_from", ["the checkout", "the result", "a forced push"])
async def test_after_a_push_the_review_stays_with_the_commit_that_was_read(github, pull, known_from):
    read = "f" * 40 if known_from == "a forced push" else github.head_commit(pull)
    github.push(pull)
    text = "change.txt:1 is wrong." + (f"\n\n**Commit:** `{read}`" if known_from == "the result" else "")

    await post(github, pull, text, read=None if known_from == "the result" else read)

    (review,) = pull.reviews
    assert review.commit == (github.head_commit(pull) if known_from == "a forced push" else read)
    assert texts_of(review) == [("change.txt", None, f"_Written for commit {read}._\n\n{text}")]


async def test_with_no_changed_file_the_review_is_in_the_body(github):
    (pull,) = github.add(head="master", from_a_real_branch=True)

    for _ in range(2):
        await post(github, pull, "Nothing changed.\n\nold.py:3 is still wrong.")

    assert everything(pull) == [("PENDING", "Nothing changed.\n\nold.py:3 is still wrong.", [])]


@pytest.mark.parametrize("is_submitted", [False, True])
@pytest.mark.parametrize("lost", [1, 2, 4])
async def test_each_part_is_posted_once_whichever_answer_is_lost(github, pull, lost, is_submitted):
    github.fail(Failure.LOST_ANSWER, after=lost)
    with pytest.raises(Failed, match="No answer"):
        await post(github, pull)
    if is_submitted:
        github.submit(*pull.reviews)

    await post(github, pull)

    assert [text for review in pull.reviews for text in texts_of(review)] == POSTED
    assert len(pull.reviews) == 1 + (is_submitted and lost < 4)


@pytest.mark.parametrize("failure", [Failure.LOST_ANSWER, Failure.RETRY_AFTER_403])
@pytest.mark.parametrize("after", [2, 3, 5])
async def test_a_comment_that_is_never_shown_does_not_pass_for_posted_at_the_next_try(
    github, edit, failure, after
):
    github.outside_the_diff = "never shown"
    review = "- b.py:2 Far.\n- a.py:1 New."
    github.fail(failure, after=after)
    with pytest.raises(Failed):
        await post(github, edit, review)

    await post(github, edit, review)

    assert texts_of(*edit.reviews) == [("b.py", None, "b.py:2 Far."), ("a.py", 1, "a.py:1 New.")]


async def test_a_later_run_replaces_its_own_untouched_draft_and_follows_a_submitted_one(github, pull):
    await post(github, pull, "<!-- wipline run:a text:b --> " + "r" * 99_000, run_id="1")
    await post(github, pull, "Second", run_id="2")
    github.submit(*pull.reviews)
    await post(github, pull, "Third", run_id="3")

    assert everything(pull) == [
        ("COMMENTED", "", [("change.txt", None, f"{WHOLE}Second")]),
        ("PENDING", "", [("change.txt", None, f"{WHOLE}Third")]),
    ]


@pytest.mark.slow
async def test_findings_beyond_the_most_comments_share_the_last(github, pull):
    await post(github, pull, "\n".join(f"- change.txt:1 Fault {n}" for n in range(52)))

    texts = texts_of(*pull.reviews)
    assert len(texts) == 50 and texts[-1][2].count("Fault") == 3


@pytest.mark.parametrize("draft", ["their own", "empty", "body edited", "comment edited", "commented on"])
async def test_a_persons_draft_is_left_as_it_is(github, pull, draft):
    for _ in range(60):
        github.write_review(pull, "An earlier review")
    if draft in ("their own", "empty"):
        github.write_review(pull, "" if draft == "empty" else "Mine", state="PENDING", author=github.login)
    else:
        await post(github, pull, "Earlier", run_id="earlier")
    if draft.endswith("edited"):
        (pull.reviews[-1] if draft == "body edited" else pull.reviews[-1].comments[0]).body += " And more."
    if draft == "commented on":
        pull.reviews[-1].comments.append(LineComment(id="comment", body="Mine", thread=github.thread(pull)))
    before = everything(pull)

    with pytest.raises(Failed, match="Submit or discard it"):
        await post(github, pull)

    assert everything(pull) == before


async def test_another_persons_draft_is_no_obstacle(github, pull):
    github.write_review(pull, "Theirs", state="PENDING", author="other-user")

    await post(github, pull)

    assert everything(pull) == [("PENDING", "Theirs", []), ("PENDING", "", POSTED)]


async def test_a_review_needs_a_pull_request_and_a_result(github, pull):
    for item_id in (None, "jira:1", external_id(github, *github.add_issues())):
        with pytest.raises(Failed, match="github-review watch"):
            await post(github, pull, item_id=item_id)
    with pytest.raises(Failed, match="no result"):
        await post(github, pull, " ")


PATHS = ["src/app.py", "src/util.py", "tests/util.py", "my docs/a.md"]


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("`src/app.py:42` Wrong.", Place("src/app.py", 42, 42)),
        ("**./src/app.py:4-6**: Wrong.", Place("src/app.py", 4, 6)),
        ("The loop in `run` never ends (app.py:7).", Place("src/app.py", 7, 7)),
        ("`run` at `src/app.py`, lines 3-4", Place("src/app.py", 3, 4)),
        ("[here](/work/task/src/app.py#L9)", Place("src/app.py", 9, 9)),
        ("`my docs/a.md:2` Stale.", Place("my docs/a.md", 2, 2)),
        ("`src/app.py`: Too long.", Place("src/app.py")),
        ("util.py:3 could be either.", Place("util.py", 3, 3)),
        ("src/app.py is fine.", None),
        ("It calls example.com:443 at 10:30.", None),
        ("10:30 is when it runs.", None),
        ("```\nsrc/app.py:1: error\n```", None),
    ],
)
def test_a_place_is_read_as_agents_write_it(text, place):
    assert findings_in(text, PATHS) == [Finding(text, place)]


def test_a_finding_keeps_its_heading_and_its_code_and_no_text_is_left_out():
    review = (
        "Two faults.\n\n## Serious\n\n"
        "1. app.py:1 One.\n\n   ```py\n   fix()\n   ```\n2. app.py:2 Two.\n\n"
        "## The loop\n\napp.py:3 Three.\n\nBecause.\n\n"
        "## app.py:4\n\nFour.\n\n## Verdict\n\n- Not yet."
    )

    assert [each.text for each in findings_in(review, PATHS)] == [
        "Two faults.\n\n## Verdict\n\n- Not yet.",
        "## Serious\n\napp.py:1 One.\n\n```py\nfix()\n```",
        "## Serious\n\napp.py:2 Two.",
        "## The loop\n\napp.py:3 Three.\n\nBecause.",
        "## app.py:4\n\nFour.",
    ]
