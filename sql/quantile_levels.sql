-- The scores whose cumulative weight spans a quantile rank. Only the buckets that contain one are sorted.
{% import "bucket_macros.sql" as buckets with context %}
{% set total = "pos_total + neg_total" %}
{% set below = "pos_offset + neg_offset + pos_within + neg_within" %}
WITH {% include "cases.sql" %},

{{ buckets.render_offsets("score", intervals) }},

quantile_buckets AS (
    SELECT * FROM score_offsets WHERE {{ buckets.render_contains_rank("pos_offset + neg_offset", "size", total) }}
),

{{ buckets.render_levels("score", "score_rows JOIN quantile_buckets USING (segment, bucket)") }}

SELECT segment, score, CAST({{ below }} AS {{ double }}) AS below, CAST(pos + neg AS {{ double }}) AS size
FROM score_levels JOIN quantile_buckets USING (segment, bucket)
WHERE pos + neg > 0 AND {{ buckets.render_contains_rank(below, "pos + neg", total) }}
ORDER BY segment, score
