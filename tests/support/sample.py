"""A small workspace with two models, explanations and a review, whose texts contain markup and shell syntax."""

from typing import NamedTuple

from PIL import Image

from mmxgraph import Explanation, Settings, Workspace
from mmxgraph.testing.synthetic import generate_ring_facts, write_rows

NEXT = "/ring/position/neighbours./ring/neighbourhood/next"
HOSTILE_TEXT = """</script></title><img src=x onerror="window.broken=1">{{7*7}} \\u0022 '&# $(id)"""
FORMULA = "=SUM(1)"


class SampleWorkspace(NamedTuple):
    workspace: Workspace
    first: Explanation  # of n0 → n1, whose reverse is a training fact; the newest
    others: list[Explanation]


def write_sample_data(directory):
    valid_fact = ("n0", NEXT, "n1")
    facts = [(head, NEXT if relation == "next" else relation, tail) for head, relation, tail in generate_ring_facts()]
    facts += [(f"n{index}", HOSTILE_TEXT, "centre") for index in range(30)]
    facts.append(("n1", "follows", "n0"))
    facts += [("centre", relation, f"n{index}") for index in range(30) for relation in ("holds", "lights", "warms")]
    write_rows(directory / "train.tsv", [fact for fact in facts if fact != valid_fact])
    write_rows(directory / "valid.tsv", [valid_fact])
    names = {"n0": HOSTILE_TEXT, "n1": FORMULA, "n2": "São Tomé", "n3": "Twin", "n4": "Twin", "n5": "Mount Etna"}
    write_rows(directory / "entity2text.txt", names.items())
    texts = {"n0": f"Begins the ring. {HOSTILE_TEXT}", "n1": "Comes second.", "n5": "It erupts with lava and ash."}
    write_rows(directory / "entity2textlong.txt", texts.items())
    write_rows(directory / "entity2type.txt", [("n5", "peak"), ("n6", "peak")])
    (directory / "images").mkdir()
    for index, color in enumerate(["red", "blue", "green", "gold"]):
        image = Image.new("RGB", (60, 40), "grey")
        image.paste(color, (10 * index, 5, 10 * index + 20, 25))
        image.save(directory / "images" / f"n{index}.png")
    return directory


def populate_workspace(workspace, data_directory, tiny_encoders):
    """Load the sample data with the default text encoder and a tiny image encoder, train, explain and review."""
    workspace.load(write_sample_data(data_directory), **tiny_encoders | {"text_encoder": None})
    workspace.train(name="plain", modalities=["structure"], rank=8, epochs=30)
    workspace.train(name="rich", rank=8, epochs=30)
    triples = [("n2", NEXT, "n3"), ("n5", HOSTILE_TEXT, "centre"), ("n0", NEXT, "n1")]
    others = [
        *workspace.explain_many(triples, name="plain"),
        workspace.explain("n2", "skips", "n9", settings=Settings(mode="why-not")),
        workspace.explain("n2", "skips", "n4", settings=Settings(mode="sufficient", side="head")),
        workspace.explain("n7", "faces", "n7", settings=Settings(levels=("modalities",))),
    ]
    workspace.review("n2", NEXT, "n3", "rejected", note=HOSTILE_TEXT)
    return SampleWorkspace(workspace, workspace.explain("n0", NEXT, "n1"), others)
