"""Runs the demo, and then every example of the README and the docs on its graph."""

import re
from pathlib import Path

import pytest

from mmxgraph import Workspace
from mmxgraph.readers.demo import write_demo_data
from mmxgraph.readers.recipe import read_recipe
from mmxgraph.testing.synthetic import generate_ring_facts, write_rows
from tests.support.shell import Shell

ROOT = Path(__file__).parent.parent
PAGES = {path: path.read_text(encoding="utf-8") for path in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]}

# A pattern for the output of each documented command, by its first words. The longest matching key applies.
EXPECTED_OUTPUT = {
    "browse": r"/browser/",
    "db status": r"bolt://127\.0\.0\.1:\d+",
    "doctor": r"Neo4j runs at",
    "explain": r"Why .+\?",
    "explain --sample": r'"method": "kelpie"',
    "explanations list": r"Portugal",
    "explanations show": r"Why .+\?",
    "models list": r"demo",
    "predict": r"Peru",
    "predict Atlantis": r"Caribbean|America",
    "query": r"entity-facts",
    "query rests-on": r"borders",
    "query entity-facts": r"Peru",
    "query 'MATCH": r"PER",
    "report": r"all\.html|borders\.csv",
    "review": r"accepted",
    "search": r"Guinea-Bissau",
    "search 'volcanic": r"[Ii]sland",
    "train": r"MRR",
    "verify": r"kelpie",
    "what-if": r"(?s)change.*Peru (borders|exports to) ",
}


def find_code_blocks(language):
    return [block for text in PAGES.values() for block in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)]


def parametrize_blocks(language):
    blocks = find_code_blocks(language)
    return pytest.mark.parametrize("block", blocks, ids=range(len(blocks)))


def list_anchors(path):
    headings = re.findall(r"^#+ (.*)", PAGES[path], re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def demo_run(server_stack, tiny_encoders, tmp_path_factory):
    """A shell in which `mmxgraph demo` has run, and its output."""
    shell = Shell(tmp_path_factory.mktemp("demo"))
    with Workspace(shell.directory / ".mmxgraph") as workspace:
        try:
            workspace.db_start()
            # The demo reuses a stored graph, and the default image encoder would take longer than all examples.
            workspace.load(write_demo_data(workspace.paths.demo), **tiny_encoders | {"text_encoder": None})
            yield shell, shell.invoke("mmxgraph demo")
        finally:
            workspace.db_stop()


@pytest.fixture
def demo_shell(demo_run):
    return demo_run[0]


def test_demo_prints_an_explanation_and_a_query_that_finds_it(demo_run):
    shell, output = demo_run
    assert all(heading in output for heading in ("Modalities", "Facts", "Phrases", "/browser/"))
    (query,) = re.findall(r"MATCH .*", output)
    assert len(shell.run_json("query", query)) > 1


def test_demo_trains_an_accurate_model_on_images_and_texts(demo_shell):
    info = demo_shell.run_json("info")
    assert info["images"] > 200
    assert info["models"][0]["test"]["mrr"] > 0.3


def test_demo_suggests_commands_that_succeed(demo_run):
    shell, output = demo_run
    suggestions = output.split("Try next\n")[1].split("\n\n")[0].splitlines()
    assert len(suggestions) > 3
    assert suggestions.pop().endswith(" db stop")  # running it would cost a restart of the server
    for line in suggestions:
        assert shell.invoke(line)


@pytest.mark.parametrize("line", re.findall(r"^mmxgraph .*", "".join(find_code_blocks("sh")), re.MULTILINE))
def test_documented_command_prints_its_result(demo_shell, line):
    prefix = max((words for words in EXPECTED_OUTPUT if line.startswith(f"mmxgraph {words}")), key=len)
    assert re.search(EXPECTED_OUTPUT[prefix], demo_shell.invoke(line))


@parametrize_blocks("python")
def test_documented_python_prints_a_line_per_print_call(demo_shell, block, monkeypatch, capsys):
    monkeypatch.chdir(demo_shell.directory)
    exec(block, {})
    assert len(capsys.readouterr().out.splitlines()) >= block.count("print(") > 0


@parametrize_blocks("cypher")
def test_documented_cypher_returns_rows(demo_shell, block):
    with Workspace(demo_shell.directory / ".mmxgraph") as workspace:
        assert workspace.query(block)


@parametrize_blocks("toml")
def test_documented_recipe_is_valid(block, tmp_path):
    (tmp_path / "recipe.toml").write_text(block)
    assert read_recipe(str(tmp_path / "recipe.toml")).facts.train


def test_readme_quick_start_writes_a_report(cypher, tmp_path):
    write_rows(tmp_path / "path/to/data/train.tsv", generate_ring_facts(12))
    script = re.search(r"\$ mmxgraph load .*?(?=\$ mmxgraph db stop)", PAGES[ROOT / "README.md"], re.DOTALL)[0]
    for placeholder, value in {
        "HEAD": "n0",
        "RELATION": "next",
        "TAIL": "n1",
        "--stored": "--stored --seeds 1 --controls none",
    }.items():
        script = script.replace(placeholder, value)
    for line in script.splitlines():
        Shell(tmp_path).invoke(line.removeprefix("$ "))
    assert "n0 next n1" in (tmp_path / "mmxgraph.html").read_text(encoding="utf-8")


def test_links_and_anchors_exist():
    links = [
        ((page.parent / target).resolve() if target else page, anchor)
        for page, text in PAGES.items()
        for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"\$[^$]+\$", "", text))
    ]
    assert links
    assert [path for path, _ in links if not path.exists()] == []
    assert [(path.name, anchor) for path, anchor in links if anchor and anchor not in list_anchors(path)] == []
