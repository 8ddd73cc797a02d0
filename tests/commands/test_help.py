"""Each command's --help."""

import re
import shlex
from dataclasses import fields

import pytest

from packager.cli.arguments import COMMANDS, parse


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_every_option_under_a_heading_and_examples_that_parse(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        parse([name, "--help"])
    options, examples = capsys.readouterr().out.split("\nExamples:\n")
    commands = [shlex.split(line) for line in examples.partition("\n\n")[0].splitlines()]
    (module,) = {parse(words[1:])[0] for words in commands}
    assert {words[1] for words in commands} == {name}
    assert "\noptions:" not in options
    assert len(re.findall(r"^  (?!-h,)\S", options, re.MULTILINE)) == len(fields(module.Arguments))
