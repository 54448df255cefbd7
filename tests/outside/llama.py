"""Extraction against a real model in llama.cpp: `tests/outside/run -s llama.py`. It is not usually collected.

The model is far too small for the job. This shows that the parts fit, and nothing about quality.
"""

import json
import socket
import subprocess
from pathlib import Path

import gguf
import httpx2
import numpy as np
from huggingface_hub import hf_hub_download

import crm
from programs import CACHE, conda_bin
from service import eventually, serve

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
CONVERSATIONS = ["We are on the Growth plan.", "I might move to Austin. Please never phone me.", "Hello!"]


def download(name: str) -> bytes:
    return Path(hf_hub_download(MODEL, name, revision=REVISION, cache_dir=CACHE / "models")).read_bytes()


def write_settings(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    tokenizer = json.loads(download("tokenizer.json"))
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(json.loads(download("tokenizer_config.json"))["chat_template"])


def write_weights(writer: gguf.GGUFWriter, config: dict) -> None:
    file = download("model.safetensors")
    start = 8 + int.from_bytes(file[:8], "little")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in json.loads(file[8:start]).items():
        if name == "__metadata__":
            continue
        first, last = tensor["data_offsets"]
        # A bfloat16 is the upper half of a float32.
        halves = np.frombuffer(file[start + first : start + last], dtype=np.uint16)
        weights = (halves.astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring pairs of a head, where the checkpoint pairs its two halves.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = np.float16 if weights.ndim == 2 else np.float32
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights.astype(kind))


def convert(path: Path) -> None:
    config = json.loads(download("config.json"))
    writer = gguf.GGUFWriter(path, "llama")
    write_settings(writer, config)
    write_weights(writer, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def is_up(url: str) -> bool:
    try:
        return httpx2.get(f"{url}/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False


def test_extraction_runs_end_to_end(tmp_path: Path) -> None:
    convert(tmp_path / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = conda_bin("llama", "llama.cpp=9222=cpu*") / "llama-server"
    options = ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--n-predict", "400", "--log-disable"]
    server = subprocess.Popen([program, "--model", tmp_path / "model.gguf", *options])
    url = f"http://127.0.0.1:{port}"
    crm.create(tmp_path)
    config = f'extraction = {{ url = "{url}/v1", model = "small", timeout = "80s" }}\n{crm.CONFIG}'
    try:
        eventually("llama.cpp to listen", lambda: is_up(url))
        with serve(tmp_path, config) as service:
            statuses = []
            for said in CONVERSATIONS:
                request = {"messages": [{"role": "user", "content": said}], "about": "customer:42"}
                answer = service.http.post("/v1/memories/extract", json=request)
                print(said, answer.status_code, answer.text)
                statuses.append(answer.status_code)
                assert all(memory["quote"] in said for memory in answer.json().get("results", []))
            assert 200 in statuses
            assert set(statuses) <= {200, 502}
    finally:
        server.kill()
        server.wait()
