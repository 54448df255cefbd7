"""An OpenAI-compatible /v1/embeddings endpoint on all-MiniLM-L6-v2."""

import json
import os
from email.message import Message
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
TOKEN = "for-tests"


def download(name: str) -> str:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "driftline" / "models"
    return hf_hub_download(f"Xenova/{MODEL}", name, revision=REVISION, cache_dir=cache)


class Model:
    def __init__(self) -> None:
        self.tokenizer = Tokenizer.from_file(download("tokenizer.json")).compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(download("onnx/model.onnx"), options)

    def embed(self, text: str) -> list[float]:
        """The mean of the tokens' vectors, at unit length, as the model was trained."""
        encoding = self.tokenizer.encode(text)
        ids = np.array([encoding.ids[: sum(encoding.attention_mask)]], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self.session.run(None, inputs)[0][0].mean(axis=0)
        return (mean / np.linalg.norm(mean)).tolist()


class Endpoint:
    """For `loopback.listen`. While `alive` is false, it hangs up on every request."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.alive = True

    def __call__(self, path: str, headers: Message, body: bytes) -> tuple[int, bytes] | None:
        if not self.alive:
            return None
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return _error(401, "wrong token")
        request = json.loads(body)
        if path != "/v1/embeddings" or request["model"] != MODEL:
            return _error(404, "no such route or model")
        texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
        data = [{"object": "embedding", "index": n, "embedding": self.model.embed(t)} for n, t in enumerate(texts)]
        return 200, json.dumps({"object": "list", "model": MODEL, "data": data}).encode()


def config(url: str) -> str:
    return f'[embeddings]\nurl = "{url}/v1"\nmodel = "{MODEL}"\ntoken = "{TOKEN}"\ntimeout = "60s"\n'


def _error(status: int, message: str) -> tuple[int, bytes]:
    return status, json.dumps({"error": {"message": message}}).encode()
