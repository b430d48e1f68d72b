import pytest
import torch

from mmxgraph.data.entity_types import TypeIndex


def get_compatible_labels(labels, example_labels):
    """Each element of `labels` is one entity's types, joined by colons."""
    members = {}
    for index, label in enumerate(labels):
        for type_name in filter(None, label.split(":")):
            members.setdefault(type_name, []).append(index)
    examples = torch.tensor([labels.index(label) for label in example_labels], dtype=torch.long)
    mask = TypeIndex(members, len(labels)).get_compatible_mask(examples)
    return {label for label, is_compatible in zip(labels, mask, strict=True) if is_compatible}


CASES = {
    "plain types": (["Ship", "Port", ""], ["Ship"], {"Ship", ""}),
    "no types": (["", ""], [""], {""}),
    "no examples": (["Ship", "Port"], [], {"Ship", "Port"}),
    "untyped examples": (["Ship", ""], [""], {""}),
    "label on all nodes": (["Ship:Node", "Port:Node", "Node"], ["Ship:Node", "Node"], {"Ship:Node", "Node"}),
    "label on some types": (["Ship:Node", "Port:Node", "Flag"], ["Ship:Node"], {"Ship:Node"}),
    "label on most ships": (["Ship:Node"] * 20 + ["Port:Node"] * 5 + ["Ship"], ["Ship:Node"], {"Ship:Node", "Ship"}),
    "two types at one end": (
        ["Ship:Node", "Raft:Node", "Port:Node", ""],
        ["Ship:Node", "Raft:Node"],
        {"Ship:Node", "Raft:Node", ""},
    ),
    "extra type": (["Ship", "Ship:Wreck", "Port"], ["Ship"], {"Ship", "Ship:Wreck"}),
    "missing subtype": (["Ship", "Ship:Wreck", "Port"], ["Ship:Wreck"], {"Ship", "Ship:Wreck"}),
    "independent label": (
        ["Ship:Old", "Port:Old", "Ship:New", "Ship:New", "Port:New"],
        ["Ship:Old"],
        {"Ship:Old", "Ship:New", "Port:Old"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_get_compatible_mask_matches_the_specific_types_of_the_examples(case):
    labels, example_labels, expected = CASES[case]
    assert get_compatible_labels(labels, example_labels) == expected
