-- Sums of products of placements, for paired, weighted and clustered standard errors.
-- v is the share of negatives that a case outranks, and w the share of positives that outrank it.
-- A unit is a cluster or a case, with the values s, t, x and y of `Placements`. `unit_count` counts identical units.
{% import "bucket_macros.sql" as buckets with context %}
{% macro render_sum(term) %}CAST(sum(CAST({{ term }} AS DECIMAL(38, 35))) AS {{ double }}){% endmacro %}
{# The CTE <column>_placements: the placements of each distinct score. #}
{% macro render_placements(column, intervals) %}
{{ buckets.render_offsets(column, intervals) }},

{{ buckets.render_levels(column, column ~ "_rows") }},

{{ column }}_placements AS (
    SELECT
        segment,
        score,
        (CAST(neg_offset + neg_within AS {{ double }}) + CAST(neg AS {{ double }}) / 2) / NULLIF(neg_total, 0) AS v,
        1 - (CAST(pos_offset + pos_within AS {{ double }}) + CAST(pos AS {{ double }}) / 2) / NULLIF(pos_total, 0) AS w
    FROM {{ column }}_levels JOIN {{ column }}_offsets USING (segment, bucket)
),
{% endmacro %}
WITH {% include "cases.sql" %},

{{ render_placements("score", intervals) }}
{{ render_placements("versus", versus_intervals) if versus }}

case_placements AS (
    SELECT
        c.*,
        c.weight / NULLIF(totals.pos_total, 0) AS s,
        c.weight / NULLIF(totals.neg_total, 0) AS t,
        a.v AS v_score,
        {% if versus %}
        b.v AS v_versus,
        a.v - b.v AS v,
        a.w - b.w AS w
        {% else %}
        a.v AS v_versus,
        a.v,
        a.w
        {% endif %}
    FROM cases c
    JOIN (SELECT DISTINCT segment, pos_total, neg_total FROM score_offsets) totals ON totals.segment = c.segment
    JOIN score_placements a ON a.segment = c.segment AND a.score = c.score
    {% if versus %}
    JOIN versus_placements b ON b.segment = c.segment AND b.score = c.versus
    {% endif %}
    WHERE c.pos > 0 OR c.neg > 0
),

units AS (
{% if query.row_schema.cluster %}
    SELECT
        segment,
        {{ render_sum("n_pos * s * v_score") }} AS auc,
        {{ render_sum("n_pos * s * v_versus") }} AS auc_versus,
        {{ render_sum("n_pos * s * v") }} AS x,
        {{ render_sum("n_pos * s") }} AS s,
        {{ render_sum("n_neg * t * w") }} AS y,
        {{ render_sum("n_neg * t") }} AS t,
        1 AS unit_count,
        max(CASE WHEN n_pos > 0 THEN 1 ELSE 0 END) AS positive_units,
        max(CASE WHEN n_neg > 0 THEN 1 ELSE 0 END) AS negative_units
    FROM case_placements
    GROUP BY segment, unit
{% else %}
    SELECT
        segment,
        n_pos * s * v_score AS auc,
        n_pos * s * v_versus AS auc_versus,
        s * v AS x,
        s,
        t * w AS y,
        t,
        n_pos + n_neg AS unit_count,
        n_pos AS positive_units,
        n_neg AS negative_units
    FROM case_placements
{% endif %}
)

SELECT
    segment,
    {{ render_sum("auc") }} AS auc,
    {{ render_sum("auc_versus") }} AS auc_versus,
    {% for a, b in products %}
    {{ render_sum(("positive_units" if a in "xs" else "negative_units") ~ " * " ~ a ~ " * " ~ b) }} AS {{ a }}{{ b }},
    {% endfor %}
    CAST(sum(unit_count) AS {{ double }}) AS units,
    CAST(sum(positive_units) AS {{ double }}) AS units_pos,
    CAST(sum(negative_units) AS {{ double }}) AS units_neg
FROM units
GROUP BY segment
