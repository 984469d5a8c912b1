"""Regenerates the papers' synthetic results: `python benchmarks/reproduce [FOLDER]`."""

import sys
from pathlib import Path

import claims
import continuous_patterns
import local_mixing
import wind_sampling

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "reproduced")
folder.mkdir(parents=True, exist_ok=True)
found = {}
for paper in (local_mixing, continuous_patterns, wind_sampling):
    print(f"{paper.TITLE}…", file=sys.stderr)
    found[paper.TITLE] = list(paper.reproduce(folder))
table = claims.table(found)
(folder / "table.md").write_text(table, encoding="utf-8")
print(f"\n{table}\nThe figures and table.md are in {folder}/")
