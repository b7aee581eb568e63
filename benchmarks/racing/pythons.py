"""The peers' own virtual environments, made on first use."""

import subprocess
import sys

from racing.laps import ROOT

# The peers import our tasks from the source tree.
_FOR_OUR_TASKS = ["lazy-loader", "msgspec"]
REQUIREMENTS = {
    "sb3": ["torch==2.16.0", "sb3-contrib==2.9.2", "minigrid", *_FOR_OUR_TASKS],
    "memorax": ["memorax==1.0.1", "gymnax==0.0.9", "jaxtyping", "filelock", *_FOR_OUR_TASKS],
}


def python_for(peer):
    home = ROOT / "runs" / "peers" / peer
    python, receipt = home / "bin" / "python", home / "installed.txt"
    wanted = "\n".join(REQUIREMENTS[peer])
    if not receipt.exists() or receipt.read_text() != wanted:
        print(f"Installing {peer} in {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        install = [python, "-m", "pip", "install", "--quiet", *REQUIREMENTS[peer]]
        subprocess.run(install, check=True, stdout=sys.stderr)
        receipt.write_text(wanted)
    return python
