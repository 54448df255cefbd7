"""An application written for mem0. Its arguments are the host and key; it waits for a line while the CRM changes."""

import sys

from mem0 import MemoryClient
from mem0.exceptions import MemoryNotFoundError, ValidationError

client = MemoryClient(host=sys.argv[1], api_key=sys.argv[2])
mine = {"user_id": "42"}

added = client.add([{"role": "user", "content": "We are on the Growth plan."}], user_id="42")
note = added["results"][0]["id"]
assert client.client.get(f"/v1/event/{added['event_id']}/").json()["status"] == "SUCCEEDED"
other = client.add("I like tea.", user_id="42", metadata={"topic": "drink"}, infer=False)["results"][0]["id"]
assert client.get(note)["memory"] == "We are on the Growth plan."

updated = client.update(other, text="I like coffee.")
assert (updated["id"], updated["metadata"]) == (other, {"topic": "drink"})
assert [event["new_memory"] for event in client.history(other)] == ["I like tea.", "I like coffee."]
page = client.get_all(filters={"AND": [mine, {"NOT": [{"metadata": {"topic": "food"}}]}]}, page=1, page_size=1)
assert (page["count"], len(page["results"]), page["previous"]) == (2, 1, None)
try:
    client.search("coffee", filters=mine, rerank=True)
    raise AssertionError("rerank was ignored")
except ValidationError as error:
    refusal = str(error)
assert "rerank" in refusal

print("ready", flush=True)
input()
(hit,) = client.search("Which plan?", filters=mine, top_k=1)["results"]
assert 0 < hit["score"] <= 1
print(hit["memory"])

client.delete(other)
try:
    client.get(other)
    raise AssertionError("a deleted memory was found")
except MemoryNotFoundError:
    pass
client.delete_all(user_id="42")
assert client.get_all(filters=mine)["count"] == 0
