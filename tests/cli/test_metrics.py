"""The metrics command."""

from tests.oracles import ORACLES


def test_metrics_lists_them_all(command):
    listed = {
        line.split()[0].partition("(")[0] for line in command("metrics").stdout.splitlines() if line
    }
    assert set(ORACLES) <= listed
