"""A support agent that notices when its own note has gone out of date.

Start `driftline demo`, then run this file. Set DRIFTLINE_URL if the demo is not on port 7410.
Rules stand in for the model, so no key is needed; a real agent would put the brief in its prompt.
"""

import os
from dataclasses import dataclass

import httpx

from driftline import Driftline

URL = os.environ.get("DRIFTLINE_URL", "http://127.0.0.1:7410")
PLANS_WITH_SSO = {"Enterprise"}


@dataclass
class SupportAgent:
    memory: Driftline
    customer: str
    user_id: str

    def answer_about_sso(self) -> str:
        seen = self.memory.lookup(self.customer, fields=["plan"], user_id=self.user_id, max_age="0s")
        if seen["freshness"] != "fresh":
            return "I cannot check your plan just now, so I would rather not guess."
        plan = seen["fields"]["plan"]["value"]
        reply = f"{plan} includes SSO." if plan in PLANS_WITH_SSO else f"{plan} does not include SSO."

        for note in seen["memories"]:
            if note.get("subject") == "sso" and note["freshness"] == "stale":
                reply = f"My last answer was for {note['changes'][0]['was']}, and your plan has changed. {reply}"

        # The subject makes this note replace the last one, and Driftline finds the plan in its text.
        saved = self.memory.add(
            f"Was told that SSO is {'in' if plan in PLANS_WITH_SSO else 'not in'} the {plan} plan.",
            about=self.customer,
            user_id=self.user_id,
            subject="sso",
            provenance={"origin": "conversation"},
        )
        return reply if saved["outcome"] != "quarantined" else f"{reply} I could not make a note of this."

    def brief(self) -> str:
        return self.memory.context([self.customer], fields=["plan"], user_id=self.user_id, max_age="0s")["text"]

    def enable_sso(self, plan: str) -> str:
        """Checks the fact that the action rests on, just before acting."""
        check = self.memory.verify([{"entity": self.customer, "field": "plan", "value": plan}])["results"][0]
        if check["verdict"] == "holds" and plan in PLANS_WITH_SSO:
            return "Your plan checks out, so I can turn SSO on."
        return "I could not confirm that your plan includes SSO, so I have changed nothing."


def set_plan(customer: str, plan: str) -> None:
    """Edits the demo's CRM, as a salesperson would, without telling the agent."""
    httpx.post(f"{URL}/demo/crm", json={"entity": customer, "field": "plan", "value": plan}).raise_for_status()
    print(f"\n[The CRM now has the plan {plan}.]\n")


def main() -> None:
    with Driftline(URL) as memory:
        agent = SupportAgent(memory, customer="customer:43", user_id="birch")
        set_plan(agent.customer, "Starter")
        print("Customer: Do we have SSO?\nAgent:", agent.answer_about_sso())
        print("Customer: We are on Enterprise, so turn it on.\nAgent:", agent.enable_sso("Enterprise"))

        set_plan(agent.customer, "Enterprise")
        print(f"The brief that a model would get:\n{agent.brief()}\n")
        print("Customer: Do we have SSO?\nAgent:", agent.answer_about_sso())
        print("Customer: Then turn it on.\nAgent:", agent.enable_sso("Enterprise"))


if __name__ == "__main__":
    main()
