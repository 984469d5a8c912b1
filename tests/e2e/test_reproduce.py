import re
import subprocess
import sys

from support import ROOT


def verdicts(text):
    return re.findall(r"^\| (.+?) *\|.*\| (yes|\*\*no\*\*) *\|$", text, re.MULTILINE)


def test_the_papers_results_are_still_those_in_the_docs(tmp_path):
    subprocess.run([sys.executable, ROOT / "benchmarks/reproduce", tmp_path], check=True)
    found = verdicts((tmp_path / "table.md").read_text(encoding="utf-8"))
    assert found and found == verdicts((ROOT / "docs/papers.md").read_text(encoding="utf-8"))
    assert len(list(tmp_path.glob("*.png"))) == 9
