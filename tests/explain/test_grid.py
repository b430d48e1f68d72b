from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from mmxgraph.explain.image.grid import GridBox, compute_area, intersect_boxes, list_screened_boxes
from mmxgraph.explain.nms import select_non_overlapping

GRID_BOXES = st.sampled_from([GridBox(0, 0, cells) for cells in list_screened_boxes()])


@given(st.lists(GRID_BOXES, max_size=12), st.integers(1, 5_000), st.integers(1, 5_000))
def test_selected_boxes_are_disjoint_and_inside_an_image_of_any_size(candidates, width, height):
    neighbors = [neighbor for box in candidates for neighbor in box.iter_neighbors()]
    boxes = [box.to_pixels((width, height)) for box in select_non_overlapping(neighbors, 4)]
    for left, top, right, bottom in boxes:
        assert 0 <= left <= right <= width
        assert 0 <= top <= bottom <= height
    assert not any(compute_area(intersect_boxes(first, second)) for first, second in combinations(boxes, 2))


def test_select_non_overlapping_suppresses_only_within_one_image():
    best = GridBox(0, 0, (0, 0, 2, 2))
    overlapping = best._replace(cells=(1, 1, 3, 3))
    in_other_images = [best._replace(image_index=1), best._replace(entity=1)]
    assert select_non_overlapping([best, overlapping, *in_other_images], 4) == [best, *in_other_images]


def test_select_non_overlapping_keeps_boxes_up_to_the_iou_threshold():
    boxes = [GridBox(0, 0, cells) for cells in [(0, 0, 2, 2), (1, 0, 3, 2), (1, 1, 3, 3)]]  # IoU 1/3 and 1/7
    assert select_non_overlapping(boxes, 3, iou_threshold=0.3) == [boxes[0], boxes[2]]
