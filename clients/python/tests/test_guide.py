import re
import subprocess
import sys
from pathlib import Path

from servers import demo

GUIDE = Path(__file__).parents[3] / "docs" / "clients.md"


def test_the_guides_python_runs_as_written(tmp_path: Path) -> None:
    code = "\n".join(re.findall(r"```python\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL))
    with demo(tmp_path) as url:
        output = subprocess.check_output([sys.executable, "-c", code], env={"DRIFTLINE_URL": url}, text=True)
    assert output.startswith("['plan']\n")
    assert "On Starter, so may want the SSO add-on." in output
    assert output.endswith("holds\nfresh\nstale\nunsourced ['Osaka']\n")
