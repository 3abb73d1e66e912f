"""In-memory aggregation with NumPy, in steps that each fit the CPU cache.

The modules of this package share an example of eight rows, stored in two *blocks* of four (`table.py`):

    row        0   1   2   3  |  4   5   6   7
    segment    A   B   A   A  |  B   A   B   A
    class      -   +   +   -  |  -   +   -   -
    score     .3  .6  .5  .5  | .2  .8  .7  .1

1. `buckets.py` makes a small segment one *bucket*, and cuts a large one into several by score.
2. `partitioning.py` orders each block's rows by class and bucket, which also gives the class sizes.
3. `gathering.py` fetches a *range* of consecutive buckets from all the blocks.
4. `sorting.py` sorts that range's scores and extracts its ROC vertices. If rows have counts, weights, clusters
   or a second score, `ranking.py` ranks them instead.

The resulting ROC vertices are:

    segment  score  pos  neg  pos_below  neg_below
    A          .5    1    1       0          2
    A          .8    1    0       1          3
    B          .6    1    0       0          1

So U is 2.5 + 3 of 6 pairs in segment A, and 1 of 2 pairs in segment B.
"""
