import pytest

from mmxgraph.core.errors import InvalidArgumentError, UnsupportedOperationError
from mmxgraph.core.types.model import TrainingSettings
from mmxgraph.core.types.settings import Selection, Settings
from mmxgraph.core.types.verification import Plan


@pytest.mark.parametrize(
    ("options_class", "arguments", "message"),
    [
        (Settings, {"levels": ("colors",)}, "not 'colors'"),
        (Settings, {"levels": ("paths",)}, "requires the level facts"),
        (Settings, {"phrases": 101}, "phrases must be between 0 and 100, not 101"),
        (Settings, {"effort": "maximal"}, "no effort 'maximal'"),
        (Settings, {"method": "k1", "mode": "why-not"}, "k1 has no mode why-not"),
        (Settings, {"method": "kelpie", "facts": 5}, "at most 4 facts, not 5"),
        (Selection, {"review": "pending"}, "not 'pending'"),
        (Selection, {"last": 0}, "at least 1, not 0"),
        (Plan, {"levels": ("paths",)}, "not 'paths'"),
        (Plan, {"controls": ("kelpie",)}, "not 'kelpie'"),
        (Plan, {"seeds": 0}, "between 1 and 100, not 0"),
    ],
)
def test_options_with_invalid_value_raise(options_class, arguments, message):
    with pytest.raises(InvalidArgumentError, match=message):
        options_class(**arguments)


def test_training_settings_with_rank_above_limit_raise():
    with pytest.raises(InvalidArgumentError, match="rank must be between 1 and 2,048, not 2049"):
        TrainingSettings("complex", ["structure"], epochs=None, rank=2049, seed=0)


def test_settings_reset_fields_without_effect():
    assert Settings(method="k1", seed=3, effort="high", candidates=1, screened=2) == Settings(method="k1")


def test_settings_of_random_method_keep_seed():
    assert Settings(method="random", seed=3).seed == 3


def test_list_level_supersets_omits_paths_without_facts():
    supersets = Settings(levels=("regions", "phrases", "modalities")).list_level_supersets()
    assert [settings.levels[1:-2] for settings in supersets] == [(), ("facts",), ("facts", "paths")]


@pytest.mark.parametrize(
    ("level", "modality", "message"),
    [
        ("facts", "text", "does not use structure"),
        ("phrases", "image", "does not use text"),
        ("regions", "text", "does not use images"),
        ("modalities", "text", "only one modality"),
    ],
)
def test_check_modalities_without_required_modality_raises(level, modality, message):
    with pytest.raises(UnsupportedOperationError, match=message):
        Plan(levels=(level,)).check_modalities([modality])
