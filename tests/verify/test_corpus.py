"""Popular artifacts with their dependencies. scripts/corpus.toml has the right results."""

import pytest

import corpus

# The manual's page of benchmarks explains each of these.
STILL_WRONG = {
    "spark-sql_2.13": {"debian-12@aarch64", "macos-15@aarch64"},
    "pulsar-client": {"alpine"},
    "jruby": {"alpine", "windows-11"},
    "waffle-jna": set(corpus.SYSTEMS) - {"windows-11"},
}
QUICK_TO_RESOLVE = ("hazelcast", "pcap4j-core", "h3")
CASES = [
    pytest.param(each, id=each.name, marks=pytest.mark.real if each.name in QUICK_TO_RESOLVE else pytest.mark.huge)
    for each in corpus.artifacts()
]


@pytest.mark.parametrize("artifact", CASES)
def test_the_static_result_is_the_right_one(artifact):
    wrong = {each.system for each in corpus.outcomes_of(artifact) if each.is_wrong}
    assert wrong == STILL_WRONG.get(artifact.name, set())
