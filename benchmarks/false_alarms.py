"""Print how often a healthy model gets a red light, and how often a drop in AUC is detected.

python -m benchmarks.false_alarms
"""

from tests.support.alarm_rates import measure_alarm_rates

if __name__ == "__main__":
    print("| Baseline | Healthy runs that are red | Drops that are detected |\n|---|--:|--:|")
    for baseline_kind in ("stated", "sample"):
        print("| {} | {:.1%} | {:.1%} |".format(baseline_kind, *measure_alarm_rates(baseline_kind)))
