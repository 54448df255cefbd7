"""LlamaIndex's memory for mem0. It prints the system message that the model would get after the CRM changes."""

import sys

from llama_index.core.llms import ChatMessage
from llama_index.core.memory import Memory
from llama_index.memory.mem0 import Mem0Memory
from mem0 import MemoryClient

# Its `from_client` passes an `org_id`, which this version of mem0's client does not take.
client = MemoryClient(host=sys.argv[1], api_key=sys.argv[2])
memory = Mem0Memory(primary_memory=Memory.from_defaults(), context={"user_id": "42"}, client=client)
memory.put(ChatMessage(role="user", content="We are on the Growth plan."))
memory.put(ChatMessage(role="assistant", content="Noted."))

print("ready", flush=True)
input()
print(memory.get(input="Which plan do I have?")[0].content)
