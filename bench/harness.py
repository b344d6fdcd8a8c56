"""What the benchmarks share: their command line, and a cache of what other libraries compute."""

import argparse
import sys
import warnings
from pathlib import Path

from joblib import Memory
from threadpoolctl import threadpool_limits

from . import MissingData, advice, datasets

# Never a result of rtbe's. Some keys are only a data set's name, so delete the folder if your data changes.
remember = Memory(Path(__file__).parents[1] / ".bench_cache", verbose=0).cache


def run(description, *parts):
    """Run the parts that the command line names, on one thread. One that lacks its data is passed over."""
    parts = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--tables", nargs="+", default=[], metavar="NAME", help="only these data sets")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"choose among {', '.join(parts)}, not {', '.join(sorted(unknown))}")
    datasets.chosen, chosen, reasons = options.tables, options.parts or parts, []
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about convergence, small classes and constant columns
        for name in chosen:
            try:
                parts[name]()
            except (MissingData, ModuleNotFoundError) as error:
                reasons.append(f"{name}: {advice(error)}")
    if len(reasons) == len(chosen):
        sys.exit(reasons[0])
    for reason in reasons:
        print(f"Skipped {reason}", file=sys.stderr)
