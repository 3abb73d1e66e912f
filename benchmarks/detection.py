"""Print the lights that `validate` gives healthy and broken models on default settings.

    python -m benchmarks.detection [--runs 40] [--seed 0] [SCENARIO ...]

Every run of a scenario draws a new sample, and usually a new baseline.
"""

import argparse

from tests.support.model_scenarios import BROKEN_SCENARIOS, HEALTHY_SCENARIOS, count_lights


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=[*HEALTHY_SCENARIOS, *BROKEN_SCENARIOS])
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print("| Scenario | Is | Green | Amber | Red |\n|---|---|--:|--:|--:|")
    for scenario in args.scenarios:
        light_counts = count_lights(scenario, args.runs, args.seed)
        shares = " | ".join(f"{light_counts[light] / args.runs:.0%}" for light in ("green", "amber", "red"))
        print(f"| {scenario} | {'healthy' if scenario in HEALTHY_SCENARIOS else 'broken'} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
