import subprocess
import sys
from pathlib import Path

from servers import demo

EXAMPLE = Path(__file__).parents[1] / "examples" / "support_agent.py"


def test_the_support_agent_corrects_itself(tmp_path: Path) -> None:
    with demo(tmp_path) as url:
        output = subprocess.check_output([sys.executable, EXAMPLE], env={"DRIFTLINE_URL": url}, text=True)
    assert [line for line in output.splitlines() if line.startswith("Agent:")] == [
        "Agent: Starter does not include SSO.",
        "Agent: I could not confirm that your plan includes SSO, so I have changed nothing.",
        "Agent: My last answer was for Starter, and your plan has changed. Enterprise includes SSO.",
        "Agent: Your plan checks out, so I can turn SSO on.",
    ]
    assert 'plan was "Starter", now "Enterprise"' in output
