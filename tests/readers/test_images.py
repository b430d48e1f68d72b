"""Decoding of image files, and their assignment to entities."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from mmxgraph import DataFormatError
from mmxgraph.core.graph.images import MAX_IMAGES_PER_ENTITY, open_image
from tests.readers.helpers import get_entity_values, get_unread_names, read_dataset, write_files, write_image


@pytest.fixture
def directory(tmp_path):
    return write_files(tmp_path, {"train.tsv": "/m/0a\tr\tb\n"})


@pytest.mark.parametrize(
    ("mode", "color", "name", "expected"),
    [
        ("RGBA", (0, 0, 0, 0), "transparent.png", (255, 255, 255)),
        ("L", 100, "gray.jpg", (100, 100, 100)),
        ("I;16", 100 * 256, "16-bit.png", (100, 100, 100)),
        ("RGBA", (0, 0, 0, 0), "transparent.webp", (255, 255, 255)),
        ("RGB", (0, 0, 255), "rgb.tiff", (0, 0, 255)),
        ("CMYK", (0, 255, 255, 0), "cmyk.jpg", (255, 0, 0)),
    ],
)
def test_open_image_in_any_mode_returns_rgb(tmp_path, mode, color, name, expected):
    Image.new(mode, (8, 8), color).save(tmp_path / name)
    assert open_image(tmp_path / name).getpixel((4, 4)) == pytest.approx(expected, abs=2)


def test_open_image_with_exif_orientation_rotates(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (16, 8)).save(tmp_path / "a.jpg", exif=exif)
    assert open_image(tmp_path / "a.jpg").size == (8, 16)


def test_open_image_above_the_pixel_limit_raises(tmp_path):
    # A GIF declares its size in bytes 6 to 9, independently of its frames.
    content = bytearray(write_image(tmp_path / "a.gif").read_bytes())
    content[6:10] = (10_000).to_bytes(2, "little") + (8_001).to_bytes(2, "little")
    (tmp_path / "a.gif").write_bytes(content)
    with pytest.raises(DataFormatError, match="more than 80,000,000 pixels"):
        open_image(tmp_path / "a.gif")


@pytest.mark.parametrize("name", ["animation.gif", "animation.webp", "animation.png"])
def test_open_image_of_an_animation_returns_the_first_frame(tmp_path, name):
    frames = [Image.new("RGB", (8, 8), color) for color in ("red", "blue")]
    frames[0].save(tmp_path / name, save_all=True, append_images=frames[1:], lossless=True)
    assert open_image(tmp_path / name).getpixel((4, 4)) == (255, 0, 0)


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [
        ("<u2", 0, 65_535),
        (">u2", 0, 65_535),
        ("<u2", 0, 4_095),
        ("<u2", 0, 255),
        ("<i4", 0, 65_535),
        ("<i4", 0, 2**31 - 1),
        ("<i4", -1_000, 3_000),
        ("<f4", 0, 1),
        ("<f4", 0, 255),
        ("<f4", -1, 1),
        ("<f4", 0, 1.5),
    ],
)
def test_open_image_with_high_bit_depth_scales_to_8_bits(tmp_path, dtype, black, white):
    Image.fromarray(np.linspace(black, white, 6).astype(dtype)[None]).save(tmp_path / "ramp.tif")
    assert np.asarray(open_image(tmp_path / "ramp.tif"))[0, :, 0] == pytest.approx([0, 51, 102, 153, 204, 255], abs=1)


def test_open_image_with_a_nan_sample_makes_it_white(tmp_path):
    Image.fromarray(np.array([[0, 0.2, np.nan]], np.float32)).save(tmp_path / "nan.tif")
    assert np.asarray(open_image(tmp_path / "nan.tif"))[0, :, 0].tolist() == [0, 51, 255]


def test_read_graph_assigns_files_and_directories_named_after_an_entity(directory):
    for name in ("m.0a.png", "m.0a/2.JPG", "m.0a/1.webp", "m.0a/.hidden.png", "unknown/1.png"):
        write_image(directory / "Images" / name)
    graph = read_dataset(directory)
    assert get_entity_values(graph, "images") == {
        "/m/0a": ("Images/m.0a/1.webp", "Images/m.0a/2.JPG", "Images/m.0a.png"),
        "b": (),
    }
    assert get_unread_names(graph) == ["Images/unknown/1.png"]


def test_read_graph_with_a_truncated_image_warns_and_keeps_the_entity(directory):
    image = write_image(directory / "images" / "b.png")
    image.write_bytes(image.read_bytes()[:45])
    graph = read_dataset(directory)
    (warning,) = graph.warnings
    assert get_entity_values(graph, "images")["b"] == ()
    assert "b.png is not a usable image" in warning


def test_read_graph_with_an_empty_image_directory_warns(directory):
    (directory / "images" / "b").mkdir(parents=True)
    assert read_dataset(directory).warnings == [f"Empty image directories: 1, such as {directory / 'images' / 'b'}."]


def test_read_graph_with_too_many_images_for_an_entity_raises(directory):
    write_files(directory, {f"images/b/{index}.png": "" for index in range(MAX_IMAGES_PER_ENTITY + 1)})
    with pytest.raises(DataFormatError, match="limit of 200 images for 'b'"):
        read_dataset(directory)


def test_image_column_overrides_the_file_name(tmp_path):
    write_files(tmp_path, {"edges.csv": "1,r,2\n2,r,3\n", "nodes.csv": "id,image\n1,./images/2.png\n2,portrait.png\n"})
    for name in ("2.png", "portrait.png", "3.png", "unused.png"):
        write_image(tmp_path / "images" / name)
    graph = read_dataset(tmp_path)
    assert get_entity_values(graph, "images") == {
        "1": ("images/2.png",),
        "2": ("images/portrait.png",),
        "3": ("images/3.png",),
    }
    assert get_unread_names(graph) == ["images/unused.png"]
