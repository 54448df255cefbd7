import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import pytest
from conftest import Connect
from servers import Canned, Proxy, Server, serving

from driftline import Driftline, OutcomeUnknownError, UnavailableError

CONVERSATION = [
    {"role": "assistant", "content": "How can I help?"},
    {"role": "user", "content": "Hello. I prefer email."},
]
CANDIDATES = [{"quote": "I prefer email.", "text": "Prefers email."}, {"quote": "I am rich.", "text": "Is rich."}]


class Model(BaseHTTPRequestHandler):
    """A chat endpoint that proposes the candidates for the conversation, and fails on any other."""

    def do_POST(self) -> None:
        is_known = b"I prefer email." in self.rfile.read(int(self.headers["Content-Length"]))
        message = {"content": json.dumps({"memories": CANDIDATES})}
        self.send_response(200 if is_known else 500)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


@pytest.fixture(scope="module")
def with_model(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as model:
        threading.Thread(target=model.serve_forever, args=[0.01]).start()
        config = f'[extraction]\nurl = "http://127.0.0.1:{model.server_port}"\nmodel = "stand-in"\n'
        try:
            with serving(tmp_path_factory.mktemp("extracting"), config) as server:
                yield server
        finally:
            model.shutdown()


def test_what_the_user_said_is_saved(connect: Connect, with_model: Server, user: str) -> None:
    client = connect(with_model.url)
    answer = client.extract(CONVERSATION, user_id=user, run_id="r1")
    [saved] = answer["results"]
    assert (answer["extracted"], answer["dropped"], saved["quote"]) == (True, 1, "I prefer email.")
    assert client.token == saved["receipt"]["token"]
    assert [memory["id"] for memory in client.list(user_id=user, run_id="r1")["results"]] == [saved["id"]]


def test_a_failed_model_saves_nothing(connect: Connect, with_model: Server, user: str) -> None:
    with pytest.raises(UnavailableError, match="extraction_failed"):
        connect(with_model.url, retries=0).extract([{"role": "user", "content": "Unheard of."}], user_id=user)


def test_with_no_model_the_messages_are_saved(client: Driftline, user: str) -> None:
    answer = client.extract(CONVERSATION, user_id=user)
    assert (answer["extracted"], [saved["text"] for saved in answer["results"]]) == (False, ["Hello. I prefer email."])


@pytest.mark.parametrize("failure", ["drop", Canned(503, "store_unavailable")])
def test_it_is_not_repeated_once_it_may_have_saved(connect: Connect, proxy: Proxy, user: str, failure: Any) -> None:
    proxy.script = [Canned(429), failure]
    with pytest.raises(OutcomeUnknownError, match="other words"):
        connect(proxy.url).extract(CONVERSATION, user_id=user)
    assert len(proxy.keys) == 2
