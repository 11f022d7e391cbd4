import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_test_that_the_threat_model_names_exists():
    page = (ROOT / "docs/threat-model.md").read_text()
    sources = "\n".join(path.read_text() for path in ROOT.glob("tests/*/test_*.py"))
    ways_round = page.partition("## Ways round a guard")[2].partition("\n## ")[0]

    rows = [line for line in ways_round.splitlines() if line.startswith("| ")][1:]
    assert rows and all("`test_" in row for row in rows)
    assert set(re.findall(r"`(test_\w+)`", page)) - set(re.findall(r"(?m)^def (test_\w+)", sources)) == set()
