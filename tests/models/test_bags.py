"""No way of rearranging tokens loses what is known about them."""

import numpy as np
import torch

from kgtool.models.bags import Bags
from kgtool.models.batch import Visits
from kgtool.models.occlusion import copy_visits
from kgtool.models.padding import padded, padded_shapes
from kgtool.models.tensors import tensors_in

INDEX = np.array([3, 1, 4, 0, 2])
BAGS = Bags.of(INDEX, np.array([2, 0, 3]), negated=INDEX % 2 == 1, value=INDEX / 2)
VISITS = Visits({"notes": BAGS}, torch.tensor([0.0, 7, 9]))


def assert_carried(bags):
    assert bags.negated.tolist() == (bags.index % 2 == 1).tolist()
    assert bags.attributes["value"].tolist() == (bags.index / 2).tolist()


def test_joining_keeps_the_attributes_and_fills_in_zeros():
    assert_carried(BAGS + BAGS)
    both = Bags.cat([Bags.of(np.zeros(2, int), np.array([2])), BAGS])
    assert_carried(both)
    assert both.sizes.tolist() == [2, 2, 0, 3] and both.owner.tolist() == [0, 0, 1, 1, 3, 3, 3]


def test_mapping_keeps_them_for_every_entry_of_a_row():
    assert_carried(BAGS.map(torch.arange(5)))
    doubled = BAGS.map(torch.arange(5)[:, None].expand(-1, 2))
    assert_carried(doubled)
    assert doubled.sizes.tolist() == [4, 0, 6]


def test_occlusion_keeps_them():
    copies = copy_visits(VISITS, np.array([2, 0]), np.array([[0, 3]]))
    assert copies.notes.index.tolist() == [4, 2, 3, 1] and copies.elapsed.tolist() == [9, 0]
    assert_carried(copies.notes)


def test_padding_keeps_them():
    larger, _ = padded(padded_shapes([VISITS]), VISITS)
    assert len(larger.notes.index) > 5
    assert_carried(larger.notes)


def test_they_move_to_the_device():
    moved = list(tensors_in(VISITS.to(torch.device("meta"))))
    assert len(moved) == 6 and all(each.is_meta for each in moved)
