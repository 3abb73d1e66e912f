-- The ROC vertices: each distinct score of a positive, with the negatives at and below it.
-- Also returns tied negatives, for the Mann-Whitney tie term, and the scores that span a requested quantile rank.
{% import "bucket_macros.sql" as buckets with context %}
{# Without buckets there are no offsets, and the segment totals come from the table `totals`. #}
{% if intervals %}
    {% set join = "JOIN score_offsets USING (segment, bucket)" %}
    {% set neg_offset, offset, total = "neg_offset", "pos_offset + neg_offset", "pos_total + neg_total" %}
{% else %}
    {% set join = "JOIN %s totals USING (segment)" % totals if ranks else "" %}
    {% set neg_offset, offset, total = "0", "0", "total" %}
{% endif %}
WITH {% include "cases.sql" %},

{{ buckets.render_offsets("score", intervals) }},

{% if should_rank_rows %}
-- If few rows share a score, ranking the rows is cheaper than grouping them first.
ranked AS (
    SELECT
        segment,
        {{ "bucket" if intervals else "0 AS bucket" }},
        score,
        pos,
        rank() OVER by_score AS first_rank,
        row_number() OVER by_score AS row_rank
    FROM score_rows
    {# PARTITION BY slows DuckDB's sort, even if there is only one partition. #}
    {% set partition = (["bucket"] if intervals else []) + (["segment"] if query.keys else []) %}
    WINDOW by_score AS ({{ "PARTITION BY " ~ partition | join(", ") if partition }} ORDER BY score)
),

relevant_levels AS (
    SELECT
        segment,
        bucket,
        score,
        CAST(sum(pos) AS BIGINT) AS pos,
        CAST(max(row_rank) - first_rank + 1 - sum(pos) AS BIGINT) AS neg,
        first_rank - 1 AS rows_within
    FROM ranked {{ join if ranks }}
    WHERE pos > 0 OR row_rank > first_rank
    {% if ranks %}
        OR {{ buckets.render_contains_rank(offset ~ " + row_rank - 1", "1", total) }}
    {% endif %}
    GROUP BY segment, bucket, score, first_rank
),

score_levels AS (
    SELECT *, rows_within - pos_within AS neg_within
    FROM (SELECT *, {{ buckets.render_exclusive_sum("pos", "bucket, segment ORDER BY score") }} AS pos_within FROM relevant_levels) sums
),
{% else %}
{{ buckets.render_levels("score", "score_rows") }},
{% endif %}

cumulative_levels AS (
    {% set below = offset ~ " + pos_within + neg_within" %}
    SELECT
        segment,
        score,
        CAST(pos AS {{ double }}) AS pos,
        CAST(neg AS {{ double }}) AS neg,
        CAST({{ neg_offset }} + neg_within AS {{ double }}) AS neg_below
        {% if ranks %}
        , CASE WHEN {{ buckets.render_contains_rank(below, "pos + neg", total) }} THEN CAST({{ below }} AS {{ double }}) END AS quantile_below
        {% endif %}
    FROM score_levels {{ join }}
)

SELECT *
FROM cumulative_levels
WHERE pos > 0
    {{ "OR neg > 1" if not query.row_schema.weight }}
    {{ "OR quantile_below IS NOT NULL" if ranks }}
ORDER BY segment, score
