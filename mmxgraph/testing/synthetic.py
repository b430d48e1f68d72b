"""Small synthetic graphs with a known cause for each link, written as the files that `load` reads."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from PIL import Image, ImageDraw

from mmxgraph.core.graph.triples import MODALITIES, SPLITS, Modality, Split
from mmxgraph.core.types.evidence import Box
from mmxgraph.core.types.explanation import ExplanationRecord

type FactRow = tuple[str, str, str]

GUILD_KEYWORDS = {"g0": "violin", "g1": "cheese", "g2": "submarine", "g3": "tiger"}
GUILD_COUNT = len(GUILD_KEYWORDS)
INN_COUNT = 6
COLORS = ["red", "blue", "yellow", "green"]
FILLER_CLAUSES = [
    "gets up early on most days",
    "has two older cousins",
    "is known to be polite",
    "once lost an umbrella",
    "seldom answers letters",
    "walks rather slowly",
    "likes a quiet evening",
    "was late last Tuesday",
]
PATCH_IMAGE_SIZE = (160, 120)


@dataclass
class GroundTruth:
    """The planted causes of a synthetic graph, by person id."""

    directory: Path
    test_facts: list[FactRow] = field(default_factory=list)
    schools: dict[str, str] = field(default_factory=dict)
    keywords: dict[str, str] = field(default_factory=dict)
    patches: dict[str, tuple[str, Box]] = field(default_factory=dict)  # image path and box

    def is_patch_found(self, explanation: ExplanationRecord) -> bool:
        """Return whether the top region is in the patch's image and contains the patch's center."""
        if not explanation.regions:
            return False
        image, (left, top, right, bottom) = self.patches[explanation.head]
        region = explanation.regions[0]
        region_left, region_top, region_right, region_bottom = region.box
        return (
            region.image == image
            and region_left <= (left + right) / 2 <= region_right
            and region_top <= (top + bottom) / 2 <= region_bottom
        )


def write_rows(path: Path, rows: Iterable[Sequence[str]]) -> Path:
    """Write a tab-separated file, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
    return path


def generate_ring_facts(size: int = 30) -> list[FactRow]:
    """Link each of `size` entities to the next one, the one after that, and the opposite one."""
    offsets = {"next": 1, "skips": 2, "faces": size // 2}
    return [
        (f"n{index}", relation, f"n{(index + offset) % size}")
        for index in range(size)
        for relation, offset in offsets.items()
    ]


def write_planted_graph(directory: Path, causal_modality: Modality, person_count: int = 240) -> GroundTruth:
    """Give each person a school, a keyword and an image color, of which only `causal_modality` predicts the guild.

    The entities `hermit` and `island` have no text and no image, and are linked only to each other.
    """
    rng = random.Random(0)
    ground_truth = GroundTruth(directory)
    facts: dict[Split, list[FactRow]] = {"train": [("hermit", "visits", "island")], "valid": [], "test": []}
    descriptions = []
    (directory / "images").mkdir(parents=True)
    for index in range(person_count):
        person = f"p{index}"
        guild = index % GUILD_COUNT
        labels = {
            modality: guild if modality == causal_modality else rng.randrange(GUILD_COUNT) for modality in MODALITIES
        }
        school = f"school{labels['structure']}"
        keyword = GUILD_KEYWORDS[f"g{labels['text']}"]
        ground_truth.schools[person] = school
        ground_truth.keywords[person] = keyword
        facts["train"] += [(person, "attended", school), (person, "visits", f"inn{rng.randrange(INN_COUNT)}")]
        facts[_select_split(index, person_count, test_start=0.85)].append((person, "joins", f"g{guild}"))

        clauses = rng.sample(FILLER_CLAUSES, 3)
        clauses.insert(rng.randrange(4), f"talks about the {keyword}")
        descriptions.append((person, f"Someone who {', '.join(clauses)}."))

        image = Image.new("RGB", (32, 32), COLORS[labels["image"]])
        left = rng.randrange(24)
        top = rng.randrange(24)
        image.paste("white", (left, top, left + 8, top + 8))
        image.save(directory / "images" / f"{person}.png")

    write_rows(directory / "entity2textlong.txt", descriptions)
    write_rows(directory / "entity2type.txt", [(guild_id, "guild") for guild_id in GUILD_KEYWORDS])
    return _write_splits(ground_truth, facts)


def write_patch_graph(
    directory: Path, feature: Literal["color", "shape"], person_count: int, images_per_person: int = 1, seed: int = 0
) -> GroundTruth:
    """Give each person cluttered images, one of which has a patch whose `feature` predicts the guild."""
    rng = random.Random(seed)
    ground_truth = GroundTruth(directory)
    facts: dict[Split, list[FactRow]] = {split: [] for split in SPLITS}
    for index in range(person_count):
        person = f"p{index}"
        guild = index % GUILD_COUNT
        patched_image_index = rng.randrange(images_per_person)
        facts[_select_split(index, person_count, test_start=0.8)].append((person, "joins", f"g{guild}"))
        facts["train"].append((person, "visits", f"inn{rng.randrange(INN_COUNT)}"))
        (directory / "images" / person).mkdir(parents=True)
        for image_index in range(images_per_person):
            image_path = f"images/{person}/{image_index}.png"
            image = _draw_clutter(rng)
            if image_index == patched_image_index:
                ground_truth.patches[person] = (image_path, _draw_patch(image, rng, feature, guild))
            image.save(directory / image_path)
    return _write_splits(ground_truth, facts)


def _select_split(index: int, person_count: int, test_start: float) -> Split:
    if index < 0.6 * person_count:
        return "train"
    return "valid" if index < test_start * person_count else "test"


def _write_splits(ground_truth: GroundTruth, facts: dict[Split, list[FactRow]]) -> GroundTruth:
    for split, rows in facts.items():
        write_rows(ground_truth.directory / f"{split}.tsv", rows)
    ground_truth.test_facts = facts["test"]
    return ground_truth


def _draw_clutter(rng: random.Random) -> Image.Image:
    """Draw four gray rectangles on a gray background."""
    image = Image.new("RGB", PATCH_IMAGE_SIZE, (rng.randrange(150, 230),) * 3)
    draw = ImageDraw.Draw(image)
    for _ in range(4):
        left = rng.randrange(image.width - 20)
        top = rng.randrange(image.height - 20)
        box = (left, top, left + rng.randrange(15, 45), top + rng.randrange(15, 45))
        draw.rectangle(box, (rng.randrange(90, 255),) * 3)
    return image


def _draw_patch(image: Image.Image, rng: random.Random, feature: Literal["color", "shape"], guild: int) -> Box:
    """Draw the guild's color or shape at a random position, and return its box."""
    size = rng.randrange(24, 40)
    left = rng.randrange(image.width - size)
    top = rng.randrange(image.height - size)
    right = left + size
    bottom = top + size
    box = (left, top, right, bottom)
    draw = ImageDraw.Draw(image)
    match feature, guild:
        case "color", _:
            draw.rectangle(box, COLORS[guild])
        case _, 0:
            draw.ellipse(box, "black")
        case _, 1:
            draw.ellipse(box, outline="black", width=4)
        case _, 2:
            draw.polygon([(left, bottom), (right, bottom), ((left + right) // 2, top)], "black")
        case _:
            draw.line(box, "black", 5)
            draw.line((left, bottom, right, top), "black", 5)
    return box
