"""Races subgoal against its peers, and prints the ratios beside their targets as Markdown.

docs/speed.md gives the method. Run it on an idle Linux machine.
"""

import argparse
import dataclasses
import json
import sys
import tempfile
import time
from pathlib import Path

from racing import commands, gpu, growth, second_run, solving, throughput
from racing.laps import LapError
from racing.table import markdown
from racing.track import Track

GROUPS = {
    "solving": solving.ROWS,
    "rates": throughput.ROWS | second_run.ROWS,
    "growth": growth.ROWS,
    "commands": commands.ROWS,
    "gpu": gpu.ROWS,
}
USUAL = [group for group in GROUPS if group != "gpu"]
ROWS = {name: row for rows in GROUPS.values() for name, row in rows.items()}


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{group}: {' '.join(rows)}" for group, rows in GROUPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    option = parser.add_argument
    option(
        "rows", nargs="*", metavar="ROW", help="a row or a group of them; by default, all but gpu"
    )
    for peer in solving.PEERS:
        about = f"a Python that has {peer}; by default one is set up under runs/peers"
        option(f"--{peer}", metavar="PYTHON", type=lambda text: Path(text).absolute(), help=about)
    option("--seed", type=int, default=0, help="the first seed")
    option("--seeds", type=int, help="seeds in a row that trains one at a time: 3")
    option("--cores", type=int, default=1, help="cores for each of those seeds: 1")
    option("--patient", action="store_true", help="let peers run on once a target is decided")
    option("--quick", action="store_true", help="tiny sizes, only to see that the rows run")
    option("--out", type=Path, metavar="FILE", help="append each line as JSON when its row ends")
    option("--json", action="store_true", help="print JSON, not Markdown")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in ROWS | GROUPS]:
        parser.error(f"there is no row {unknown[0]!r}. Choose from {', '.join(GROUPS | ROWS)}")
    if arguments.seeds is None:
        arguments.seeds = 1 if arguments.quick else 3
    if min(arguments.seeds, arguments.cores) < 1:
        parser.error("--seeds and --cores must be 1 or more")
    return arguments


def as_record(line):
    return dataclasses.asdict(line) | {"result": line.result}


def run_row(name, track, out):
    began = time.perf_counter()
    lines = ROWS[name](track)
    print(f"{name} took {time.perf_counter() - began:.0f} s", file=sys.stderr)
    print(markdown(lines), end="\n\n", file=sys.stderr)
    if out:
        with out.open("a") as file:
            file.writelines(json.dumps({"row": name} | as_record(line)) + "\n" for line in lines)
    return lines


def main():
    arguments, lines, failed = parse_arguments(), [], False
    names = [name for given in arguments.rows or USUAL for name in GROUPS.get(given, [given])]
    if arguments.out:
        arguments.out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        track = Track(
            Path(scratch),
            range(arguments.seed, arguments.seed + arguments.seeds),
            arguments.cores,
            arguments.quick,
            arguments.patient,
            {"subgoal": sys.executable, "sb3": arguments.sb3, "memorax": arguments.memorax},
        )
        for name in names:
            try:
                lines += run_row(name, track, arguments.out)
            except LapError as error:
                print(f"{name} failed. {error}", file=sys.stderr)
                failed = True
            except KeyboardInterrupt:
                failed = True
                break
    print(json.dumps(list(map(as_record, lines))) if arguments.json else markdown(lines))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
