"""What each release stored opens, whole, in this version."""

import email.utils
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from compat import stores
from compat.exchanges import replay
from compat.release import Release
from postgres import postgres
from service import Service

TEN_YEARS = 3650 * 86400

pytestmark = [
    pytest.mark.parametrize("release", Release.all(), ids=str),
    pytest.mark.parametrize("kind", stores.KINDS),
]

# Sends one of the release's files of requests, and lists how the answers have changed.
Changes = Callable[[Service, str], list[str]]


@pytest.fixture(scope="module")
def server() -> Iterator[str]:
    with postgres() as url:
        yield url


@pytest.fixture
def store(release: Release, kind: str, tmp_path: Path, server: str) -> stores.Store:
    store = stores.empty(kind, tmp_path, server)
    store.execute(release.text(f"{kind}/store.sql"))
    return store


@pytest.fixture
def changes(release: Release, kind: str) -> Changes:
    keys = release.json(f"{kind}/keys.json")
    return lambda service, name: replay(service, keys, release.exchanges(f"{kind}/{name}.jsonl"))


def test_it_answers_as_it_did(release: Release, store: stores.Store, changes: Changes, tmp_path: Path) -> None:
    with release.serve(tmp_path, store) as service:
        assert changes(service, "reads") == []
        assert changes(service, "retries") == []


def test_the_feeds_resume_at_their_offsets(
    release: Release, kind: str, store: stores.Store, changes: Changes, tmp_path: Path
) -> None:
    answers = [exchange["answer"]["body"] for exchange in release.exchanges(f"{kind}/resumption.jsonl")]
    assert {(push["redelivered"], push["applied"]) for push in answers if "applied" in push} == {(1, 1)}
    before, after = ([source["types"] for source in status["sources"]] for status in [answers[0], answers[-1]])
    assert before == after, "resuming raised a doubt"
    with release.serve(tmp_path, store) as service:
        assert changes(service, "resumption") == []


def test_it_will_answer_the_same_in_ten_years(
    release: Release, store: stores.Store, changes: Changes, tmp_path: Path
) -> None:
    libraries = list(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    assert libraries, "install the package libfaketime"
    clock = {"LD_PRELOAD": str(libraries[0]), "FAKETIME": f"+{TEN_YEARS}", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    with release.serve(tmp_path, store, clock) as service:
        date = email.utils.parsedate_to_datetime(service.http.get("/healthz").headers["Date"])
        assert date.timestamp() - time.time() > TEN_YEARS - 86400
        assert changes(service, "reads") + changes(service, "retries") + changes(service, "resumption") == []


def test_its_memories_can_be_revised_and_erased(
    release: Release, kind: str, store: stores.Store, tmp_path: Path
) -> None:
    with release.serve(tmp_path, store) as service:
        service.http.headers["Authorization"] = f"Bearer {release.json(f'{kind}/keys.json')['admin']}"
        old = service.get("/v1/memories", user_id="u1")["results"][0]["id"]
        new = service.post("/v1/memories", {"text": "Revised after the upgrade.", "supersedes": old})["id"]
        assert [memory["id"] for memory in service.get(f"/v1/memories/{new}/history")["results"]][-2:] == [old, new]
        assert service.post("/v1/erase", {"user_id": "u1"})["erased"]["memories"] > 0
        assert service.get("/v1/memories", user_id="u1", state="all")["results"] == []


def test_a_later_release_may_have_migrated_it(
    release: Release, store: stores.Store, changes: Changes, tmp_path: Path
) -> None:
    """As after a rollback."""
    with release.serve(tmp_path, store):
        pass
    store.execute("""
        INSERT INTO migrations SELECT max(version) + 1, 0 FROM migrations;
        CREATE TABLE from_a_later_release (id BIGINT);
        ALTER TABLE chains ADD COLUMN from_a_later_release TEXT;
    """)
    with release.serve(tmp_path, store) as service:
        assert changes(service, "reads") == []


@pytest.mark.parametrize(
    ("table", "questions", "noticed_in"),
    [
        ("acts", "reads", "/history"),
        ("vectors", "reads", "/v1/memories/search"),
        ("reads", "reads", "/v1/knowledge/customer/42"),
        ("replies", "retries", "POST /v1/memories"),
        ("ledgers", "resumption", "/v1/feeds/crm/records"),
    ],
)
def test_a_lost_table_is_noticed(
    release: Release, store: stores.Store, changes: Changes, tmp_path: Path, table: str, questions: str, noticed_in: str
) -> None:
    store.execute(f"DELETE FROM {table}")
    with release.serve(tmp_path, store) as service:
        assert any(noticed_in in change for change in changes(service, questions))


def test_its_prose_is_grounded_and_its_stale_memories_are_indexed(
    release: Release, kind: str, store: stores.Store, tmp_path: Path
) -> None:
    with release.serve(tmp_path, store) as service:
        service.http.headers["Authorization"] = f"Bearer {release.json(f'{kind}/keys.json')['admin']}"
        deadline = time.monotonic() + 60
        while True:
            memories = service.get("/v1/memories", on_stale="flag", limit=1000)["results"]
            stale = {memory["id"] for memory in memories if memory["freshness"] in ("stale", "gone")}
            listed = service.get("/v1/memories", on_stale="flag", limit=1000, freshness="stale")
            mentions = [mention for memory in memories for mention in memory["mentions"]]
            if mentions and stale and {memory["id"] for memory in listed["results"]} == stale:
                break
            assert time.monotonic() < deadline, (mentions, stale, listed)
            time.sleep(0.1)
        assert all(mention["words"] for mention in mentions)
