from mmxgraph import Settings
from mmxgraph.core.graph.triples import Triple
from mmxgraph.data.candidates import CandidateRule
from mmxgraph.verification.cases import VerificationCase, group_cases


def build_case(id_, head=0, **fields):
    return VerificationCase(explanation_ids=[id_], triple=Triple(head, 0, 9), **{"settings": Settings()} | fields)


def test_variant_with_changed_settings_names_only_those():
    case = build_case("a", settings=Settings(levels=("facts",), method="dp", facts=1, side="head"), method_version=1)
    assert case.variant == "facts=1 side=head version=1"


def test_candidate_rule_of_early_method_version_is_unconstrained():
    case = build_case("a", settings=Settings(among="city"), method_version=2)
    assert case.candidate_rule == CandidateRule("city", is_constrained=False)


def test_group_cases_with_different_methods_makes_sorted_groups():
    cases = [build_case("b", head=2), build_case("c", settings=Settings(method="dp")), build_case("a", head=1)]
    groups = group_cases(cases, "facts")
    assert [[case.explanation_ids for case in group] for group in groups] == [[["a"], ["b"]], [["c"]]]


def test_group_cases_with_one_prediction_at_several_levels_merges_them():
    cases = [
        build_case("all", seconds=9),
        build_case("facts", settings=Settings(levels=("facts",)), seconds=1),
        build_case("phrases", settings=Settings(levels=("phrases",))),
    ]
    ((merged,),) = group_cases(cases, "facts")
    assert (merged.explanation_ids, merged.seconds) == (["all", "facts"], 1)
