"""Print the manual's simulated tables: `python -m benchmarks.coverage [NAME ...]`."""

import argparse

from benchmarks.coverage import published

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.coverage")
    parser.add_argument("names", nargs="*", metavar="NAME", help=published.NAMES_HELP)
    for name, table in published.simulate(parser.parse_args().names):
        print(f"## {name}\n\n{table}\n", flush=True)
