"""The commands' choices are those of the library, and cost the list of commands nothing."""

import subprocess
import sys

import click
import pytest

from polars_prevalence._cli.main import cli


@pytest.mark.parametrize("name", cli.commands)
def test_every_list_of_choices_is_found_and_holds_its_default(name):
    context = click.Context(cli.commands[name])
    for option in cli.commands[name].params:
        if isinstance(option.type, click.Choice):
            assert len(option.type.choices) > 1
            default = option.get_default(context)
            assert not isinstance(default, str) or default in option.type.choices


def test_listing_the_commands_does_not_load_numpy():
    program = "import sys, polars_prevalence._cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
