"""Popular artifacts with their dependencies. scripts/corpus.toml has the right results."""

import pytest

import applications
import corpus

CASES = [
    pytest.param(each, id=each.name, marks=pytest.mark.real if each.held_out or at < 2 else pytest.mark.huge)
    for at, each in enumerate(corpus.artifacts())
]


@pytest.mark.parametrize("artifact", CASES)
def test_the_static_result_is_right_or_undecided(artifact):
    wrong = {each.system for each in corpus.outcomes_of(artifact) if each.is_wrong}
    assert wrong == set()


@pytest.mark.real
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name == "store" else pytest.mark.huge) for name in applications.LABELS]
)
def test_with_a_run_no_result_is_wrong_or_undecided(name):
    assert [each for each in applications.outcomes_of(name) if each.is_wrong or each.is_undecided] == []
