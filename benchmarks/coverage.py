"""Print the coverage of 95% intervals, and the rate at which 5% tests reject a true null hypothesis.

python -m benchmarks.coverage
"""

from itertools import product

import polars as pl

from tests.support.interval_coverage import (
    NULL_TESTS,
    measure_coverage,
    measure_coverage_by_shape,
    measure_rejection_rate,
)

AUCS = (0.6, 0.8, 0.9, 0.97)
SPREADS = (0.67, 1, 1.5)  # the positives' standard deviation; the negatives' is 1


def main():
    print("| Positives | Wald | Default | Width of the default over Wald's |\n|--:|--:|--:|--:|")
    for positive_count in (5, 10, 20, 50, 200, 500):
        cells = pl.DataFrame([measure_coverage(positive_count, *cell) for cell in product(AUCS, SPREADS)])
        widths = f"{cells['width'].min():.2f} to {cells['width'].max():.2f}"
        print(f"| {positive_count} | {cells['wald'].min():.1%} | {cells['default'].min():.1%} | {widths} |")
    sizes = (5, 10, 20, 50, 200, 600)
    by_size = [measure_coverage_by_shape(positive_count) for positive_count in sizes]
    print(f"\n| Scores | {' | '.join(map(str, sizes))} |\n|---{'|--:' * len(sizes)}|")
    for name in by_size[0]:
        print(f"| {name} | {' | '.join(f'{coverage[name]:.1%}' for coverage in by_size)} |")
    print(f"\n| Positives | {' | '.join(NULL_TESTS)} |\n{'|--:' * (len(NULL_TESTS) + 1)}|")
    for positive_count in (5, 10):
        rates = [f"{measure_rejection_rate(test_name, positive_count):.1%}" for test_name in NULL_TESTS]
        print(f"| {positive_count} | {' | '.join(rates)} |")


if __name__ == "__main__":
    main()
