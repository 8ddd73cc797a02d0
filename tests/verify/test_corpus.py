"""Popular artifacts with their dependencies. scripts/corpus.toml has the right results."""

import pytest

import corpus

CASES = [
    pytest.param(each, id=each.name, marks=pytest.mark.real if each.held_out or at < 2 else pytest.mark.huge)
    for at, each in enumerate(corpus.artifacts())
]


@pytest.mark.parametrize("artifact", CASES)
def test_the_static_result_is_right_or_undecided(artifact):
    wrong = {each.system for each in corpus.outcomes_of(artifact) if each.is_wrong}
    assert wrong == set()
