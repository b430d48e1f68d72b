"""The commands of docs/walkthroughs.md, on small graphs in each user's layout."""

import re
from pathlib import Path

from tests.readers.layouts import FILMS_CYPHER, write_adamf, write_hetionet
from tests.support.shell import Shell

PAGE = (Path(__file__).parent.parent / "docs" / "walkthroughs.md").read_text(encoding="utf-8")


def run_walkthrough(heading, directory):
    """Run the section's commands, and return their output by command name, with whitespace normalized."""
    (script,) = re.findall(rf"## {heading}\n.*?```bash\n(.*?)```", PAGE, re.DOTALL)
    return {line.split()[1]: " ".join(Shell(directory).invoke(line).split()) for line in script.splitlines()}


def test_researcher_walkthrough_verifies_explanations_of_a_benchmark(cypher, tmp_path):
    write_adamf(tmp_path / "AdaMF-MAT", "DB15K")
    output = run_walkthrough("A researcher", tmp_path)
    assert "read as adamf" in output["load"]
    assert "so no regions" in output["load"]
    assert "explained and stored" in output["explain"]
    assert "random" in output["verify"]


def test_analyst_walkthrough_explains_a_drug_candidate(cypher, tmp_path):
    write_hetionet(tmp_path / "hetionet")
    output = run_walkthrough("A biomedical analyst", tmp_path)
    assert "known" in output["predict"]
    assert "Captopril,treats,hypertension" in (tmp_path / "candidates.csv").read_text(encoding="utf-8")
    assert re.search(r"Why (Captopril|drug (6|12|18)) treats hypertension\? Rank 1 among Compound", output["explain"])


def test_engineer_walkthrough_leaves_the_database_unchanged(cypher, tmp_path):
    cypher("DROP CONSTRAINT mmx_entity_label_id IF EXISTS")  # created by the `load` of an earlier test
    cypher(FILMS_CYPHER)
    output = run_walkthrough("A Neo4j engineer", tmp_path)
    assert "attached in place" in output["attach"]
    assert re.search(r"Why Person 0 ACTED IN Film (0|6|12|18)\?", output["explain"])
    assert cypher("MATCH (n) RETURN count(n) AS nodes") == [{"nodes": 48}]
