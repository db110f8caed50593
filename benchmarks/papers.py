"""Rerun the published experiments of all five methods, and print their tables."""

import argparse
import subprocess
import sys

JOBS = ("classify", "survival", "subgroups", "associate", "regress")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.papers", description=__doc__)
    parser.add_argument("--data", metavar="DIR", help="holds lalonde/lalonde.csv")
    data = parser.parse_args().data
    for job in JOBS:
        print(f"\n# {job}\n", flush=True)
        options = ["--data", data] if data and job == "subgroups" else []
        subprocess.run([sys.executable, "-m", f"benchmarks.{job}.paper", *options], check=True)


if __name__ == "__main__":
    main()
