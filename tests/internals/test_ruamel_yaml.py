"""What wipline.internals.ruamel_yaml relies on."""

import warnings

import pytest

from wipline.internals.ruamel_yaml import TooManyNodes, compose


def test_each_key_value_and_collection_is_counted_once():
    assert compose("a: [1, 2]", deepest=10, most_nodes=5)

    with pytest.raises(TooManyNodes):
        compose("a: [1, 2]", deepest=10, most_nodes=4)


def test_depth_is_bounded():
    assert compose("[[[1]]]", deepest=4, most_nodes=100)

    with pytest.raises(RecursionError):
        compose("[[[[1]]]]", deepest=4, most_nodes=100)


def test_an_anchor_that_is_used_again_gives_no_warning():
    with warnings.catch_warnings(action="error"):
        assert compose("[&a 1, &a 2]", deepest=10, most_nodes=100)
