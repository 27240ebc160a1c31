"""Times tdetl beside its peers and limits, checks every output, and prints each figure beside its target.
It needs the servers of tests/with-servers. The exit code is 1 if an output is wrong or a target is missed."""

import argparse
import importlib
import os
import statistics
import sys

from harness import HERE, Bench, Result
from outputs import WrongOutput

MODULES = [importlib.import_module(path.stem) for path in sorted(HERE.glob("*comparisons.py"))]
JOBS = {name: job for module in MODULES for name, job in module.JOBS.items()}
TARGETS = [target for module in MODULES for target in module.TARGETS]


def jobs_of(target):
    return {target.job, target.over, target.limit} - {None}


def measure_all(bench, names):
    """Interleaves the repeats, so that a slow spell of the machine falls on all jobs alike."""
    samples = {name: [] for name in names}
    for remaining in range(max(JOBS[name].runs for name in names), 0, -1):
        for name in (name for name in names if JOBS[name].runs >= remaining):
            try:
                samples[name].append(bench.measure(JOBS[name], check=remaining == 1))
            except WrongOutput as error:
                sys.exit(f"{name}: {error}")
            print(f"{name}: {samples[name][-1].seconds:.2f} s", file=sys.stderr)
    return {
        name: Result(statistics.median(run.seconds for run in runs), statistics.median(run.cpu_seconds for run in runs),
                     max(run.peak_mb for run in runs), runs[-1].size_over_gzip_6)
        for name, runs in samples.items()
    }


def print_results(results):
    print(f"\n{'job':24}{'runs':>5}{'median s':>10}{'CPU s':>8}{'peak MB':>9}{'size / gzip -6':>16}")
    for name, result in results.items():
        size = f"{result.size_over_gzip_6:.3f}" if result.size_over_gzip_6 else ""
        print(f"{name:24}{JOBS[name].runs:5}{result.seconds:10.2f}{result.cpu_seconds:8.2f}{result.peak_mb:9.1f}"
              f"{size:>16}")


def print_target(target, results):
    """Tells whether the target is met."""
    value = getattr(results[target.job], target.figure)
    if target.over:
        value /= getattr(results[target.over], target.figure)
    met, goal = True, f"about {target.about}" if target.about else ""
    if target.at_most or target.at_least:
        met = value <= target.at_most if target.at_most else value >= target.at_least
        goal = f"at most {target.at_most}" if target.at_most else f"at least {target.at_least}"
        goal = f"{goal:14}{'met' if met else 'MISSED'}"
    if target.limit:
        above_limit = results[target.over].seconds / results[target.limit].seconds
        met, goal = met or above_limit <= 1.15, f"{goal}; {above_limit:.2f}x the limit, {target.limit}"
    label = target.job + (f" / {target.over}" if target.over else "")
    print(f"{label:46}{target.figure:18}{value:8.2f}  {goal}")
    return met


def main():
    groups = sorted({target.group for target in TARGETS})
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"groups ({', '.join(groups)}) or jobs ({', '.join(JOBS)})")
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--build", default="build")
    options = parser.parse_args()
    chosen = set(options.names or groups)
    if unknown := chosen.difference(groups, JOBS):
        parser.error(f"no group or job is called {', '.join(sorted(unknown))}")
    chosen = chosen.union(*(jobs_of(target) for target in TARGETS if target.group in chosen))

    print(f"{options.rows:,} rows, {len(os.sched_getaffinity(0))} cores shared with PostgreSQL", flush=True)
    with Bench(options.build, options.rows) as bench:
        bench.set_up()
        results = measure_all(bench, [name for name in JOBS if name in chosen])
    print_results(results)
    print()
    return 0 if all([print_target(target, results) for target in TARGETS if jobs_of(target) <= chosen]) else 1


sys.exit(main())
