"""The embedding model in the process: where it comes from, and what happens while it cannot be had."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import embeddings
from service import Service, eventually, serve

EXPORT = f"Xenova/{embeddings.MODEL}/resolve/{embeddings.REVISION}"
WEIGHTS = "onnx/model_quantized.onnx"


@contextmanager
def hub(folder: Path) -> Iterator[dict[str, str]]:
    """Serves a folder on loopback, and gives the variables that make it the hub."""
    folder.mkdir(exist_ok=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        finally:
            server.shutdown()
            thread.join()


def put_model(folder: Path) -> None:
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    for name in ("tokenizer.json", WEIGHTS):
        shutil.copyfile(embeddings.download(name), folder / name)


def found(service: Service, query: str) -> list[str]:
    return [hit["text"] for hit in service.post("/v1/memories/search", {"query": query})["results"]]


def wait_for_cause(service: Service, cause: str) -> None:
    eventually(cause, lambda: cause in service.get("/v1/status")["embeddings"].get("unavailable", ""))


def test_it_searches_by_words_until_the_hub_has_the_right_file_and_then_needs_no_hub(tmp_path: Path) -> None:
    config = f'embeddings = {{ model = "sentence-transformers/{embeddings.MODEL}", cache = "models", timeout = "60s" }}'
    put_model(tmp_path / "hub" / EXPORT)
    (tmp_path / "hub" / EXPORT / WEIGHTS).write_text("<html>Sign in to this network</html>")
    with hub(tmp_path / "hub") as variables, serve(tmp_path, config, variables) as service:
        service.post("/v1/memories", {"text": "A suitcase went missing."})
        wait_for_cause(service, "SHA-256")
        answer = service.post("/v1/memories/search", {"query": "suitcase"})
        assert (answer["mode"], len(answer["results"])) == ("text", 1)
        assert "only words were matched, since the embedding model cannot be had" in answer["degraded"]

        put_model(tmp_path / "hub" / EXPORT)
        eventually("search by meaning", lambda: found(service, "lost luggage"))
    with serve(tmp_path, config, variables) as service:
        eventually("search by meaning", lambda: found(service, "lost luggage"))
    assert [path.name for path in (tmp_path / "models").iterdir()] == [f"sentence-transformers--{embeddings.MODEL}"]


@pytest.mark.parametrize("model", ["./mine", "acme/mine"])
def test_another_model_is_taken_from_a_folder_or_the_hub_and_embeds_any_text(tmp_path: Path, model: str) -> None:
    put_model(tmp_path / "mine")
    put_model(tmp_path / "hub/acme/mine/resolve/main")
    config = f'embeddings = {{ model = "{model}", cache = "models", timeout = "60s" }}'
    with hub(tmp_path / "hub") as variables, serve(tmp_path, config, variables) as service:
        for text in ("A suitcase went missing.", "word " * 12000, "🙂", "\u200b", "需要发票"):
            service.post("/v1/memories", {"text": text})

        def is_done() -> bool:
            answer = service.post("/v1/memories/search", {"query": "a"})
            return answer["mode"] == "hybrid" and "embeddings_pending" not in answer

        eventually("every memory to be embedded", is_done, pause=1)
        assert found(service, "lost luggage")[0] == "A suitcase went missing."
        # Short texts of many pieces.
        for query in ("xqzj", "INV-7QZX93KD", "qz" * 50):
            assert service.post("/v1/memories/search", {"query": query})["mode"] == "hybrid"
        assert "panicked" not in (tmp_path / "log").read_text()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("MiniLM", "no folder"),
        ("acme/none", "has no tokenizer.json"),
        ("./hub", "has no onnx"),
        ("./bad", "model.onnx"),
    ],
)
def test_a_model_that_cannot_be_had_is_named_with_the_cause(tmp_path: Path, model: str, cause: str) -> None:
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/model.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    config = f'embeddings = {{ model = "{model}", cache = "models", timeout = "60s" }}'
    with hub(tmp_path / "hub") as variables, serve(tmp_path, config, variables) as service:
        wait_for_cause(service, cause)
