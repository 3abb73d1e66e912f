-- In the ranges that contain each column's quantiles: the minimum, maximum and weight of each bucket or value.
{% import "bin_macros.sql" as bins with context %}
{% import "bucket_macros.sql" as buckets with context %}
WITH {% include "cases.sql" %},
{{ bins.render_stacked(searches) }}
SELECT request_index, min(x) AS low, max(x) AS high, CAST(sum(pos + neg) AS {{ double }}) AS total_weight, count(*) AS n_rows
FROM stacked
GROUP BY request_index, in_range, {% call(x, search) bins.render_request_case(searches) %}{{ buckets.render_bucket(x, search.buckets) if search.buckets else x }}{% endcall %}
