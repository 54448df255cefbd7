"""Makes released/VERSION from the current binary. released/record runs it, as a test that is not usually collected."""

import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from compat import interfaces, questions, stores, story, surface
from compat.exchanges import exchange, replay
from compat.release import Release, running
from postgres import postgres
from service import PATIENCE


def test_record(tmp_path: Path) -> None:
    target = Path(os.environ["DRIFTLINE_RECORD_INTO"])
    # The folder takes its place last, so a failure leaves nothing behind.
    release = Release(tmp_path / target.name)
    release.path.mkdir()
    shutil.copy(Path(__file__).with_name("driftline.toml"), release.path)
    write_json(release.path / "queries.json", {query: story.embed(query) for query in questions.QUERIES})
    with postgres() as server:
        for kind in stores.KINDS:
            record_store(release, kind, tmp_path / kind, server)
    write_lines(release.path / "metrics.txt", sorted(surface.documented_metrics()))
    write_lines(release.path / "commands.txt", sorted(surface.commands()))
    write_lines(release.path / "settings.txt", sorted(surface.documented_settings()))
    write_lines(release.path / "migrations.sha256", sorted(surface.migrations(), key=lambda line: line.split()[1]))
    (release.path / "interfaces").mkdir()
    for name in interfaces.NAMES:
        write_json(release.path / f"interfaces/{name}.json", interfaces.current(name))

    shutil.rmtree(target, ignore_errors=True)
    shutil.move(release.path, target)


def record_store(release: Release, kind: str, folder: Path, server: str) -> None:
    files = release.path / kind
    files.mkdir()
    source = stores.Sqlite(folder / "first/crm.db")
    story.Story.prepare_source(source)
    store = stores.empty(kind, folder / "first", server)
    with running(folder / "first", release.text("driftline.toml"), store, story.embed) as service:
        told = story.Story(service, store)
        told.play()
        reads = [exchange(service, told.keys, request) for request in questions.reads(told)]
        write_json(release.path / "openapi.json", service.get("/openapi.json"))
        service.process.terminate()
        assert service.process.wait(PATIENCE) == 0

    unused = [table for table in store.tables() if not store.query(f"SELECT 1 FROM {table}")]
    assert not unused, f"story.py must put something in these tables: {unused}"
    (files / "store.sql").write_text(store.dump(), encoding="utf-8")
    (release.path / "crm.sql").write_text(source.dump(), encoding="utf-8")
    write_json(files / "keys.json", told.keys)
    write_exchanges(files / "reads.jsonl", reads)

    # The rest may write, so it is asked of a copy, as the tests will ask it.
    for name, requests in {"retries": questions.retries(), "resumption": questions.resumption(told)}.items():
        copy = stores.empty(kind, folder / name, server)
        copy.execute(release.text(f"{kind}/store.sql"))
        with release.serve(folder / name, copy) as service:
            changes = replay(service, told.keys, reads)
            assert not changes, "\n".join(["the dump does not answer as the store did:", *changes])
            write_exchanges(files / f"{name}.jsonl", [exchange(service, told.keys, request) for request in requests])


def write_lines(path: Path, lines: Iterable[str]) -> None:
    text = "".join(f"{line}\n" for line in lines)
    assert text, f"found nothing for {path.name}"
    path.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_lines(path, [json.dumps(value, indent=1, ensure_ascii=False)])


def write_exchanges(path: Path, exchanges: list[dict[str, Any]]) -> None:
    write_lines(path, (json.dumps(one, ensure_ascii=False, separators=(",", ":")) for one in exchanges))
