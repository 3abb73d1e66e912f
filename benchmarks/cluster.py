"""Time the Spark engine against MLlib's evaluator without binning, on one large segment.

python -m benchmarks.cluster DIRECTORY [ROWS]
"""

import sys
import time

from pyspark.ml.evaluation import BinaryClassificationEvaluator

import rocaudit
from benchmarks.loan_datasets import LoanDataset
from tests.support.servers import start_spark_cluster


def run_rocaudit(spark, path):
    return rocaudit.auc(spark.read.parquet(path), label="bad", score="pd")["auc"].item()


def run_mllib(spark, path):
    evaluator = BinaryClassificationEvaluator(rawPredictionCol="pd", labelCol="bad", numBins=0)
    return evaluator.evaluate(spark.read.parquet(path))


if __name__ == "__main__":
    row_count = int(sys.argv[2]) if sys.argv[2:] else 10_000_000
    warm_up_path, timed_path = (
        str(LoanDataset(size, narrow=True).ensure_file(sys.argv[1]).absolute()) for size in (300_000, row_count)
    )
    with start_spark_cluster(megabytes=6144, partitions=8) as session:
        seconds, aucs = {run_rocaudit: [], run_mllib: []}, []
        for path in (warm_up_path, timed_path, timed_path):
            for implementation, times in seconds.items():
                start = time.perf_counter()
                aucs.append(implementation(session, path))
                times.append(time.perf_counter() - start)
    assert abs(aucs[-1] - aucs[-2]) < 1e-9
    rocaudit_seconds, mllib_seconds = (min(times[1:]) for times in seconds.values())
    speedup = mllib_seconds / rocaudit_seconds
    print(f"{row_count:,} rows: rocaudit {rocaudit_seconds:.1f} s, MLlib {mllib_seconds:.1f} s, {speedup:.1f}x")
