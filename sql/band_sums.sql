-- Sums for each grade, or for each score interval between a segment's edges.
{% macro render_sum(term) %}CAST(COALESCE(sum(CAST({{ term }} AS {{ sum_type }})), 0) AS {{ double }}){% endmacro %}
{% set weight_factor = "" if query.row_schema.is_plain else "(n_pos + n_neg) * weight * " %}
WITH {% include "cases.sql" %},

{% include "banded_cases.sql" %}


SELECT
    segment,
    CAST(band AS BIGINT) AS band,
    min(score) AS low,
    max(score) AS high,
    CAST(sum(n_pos) AS {{ double }}) AS n_pos,
    {% if query.row_schema.is_plain %}
    CAST(count(*) - sum(n_pos) AS {{ double }}) AS n_neg,
    CAST(sum(n_pos) AS {{ double }}) AS pos,
    CAST(count(*) - sum(n_pos) AS {{ double }}) AS neg
    {% else %}
    CAST(sum(n_neg) AS {{ double }}) AS n_neg,
    CAST(sum(pos) AS {{ double }}) AS pos,
    CAST(sum(neg) AS {{ double }}) AS neg
    {% endif %}
    {% if include_powers %}
    , {{ render_sum(weight_factor ~ "p") }} AS p1
    , {{ render_sum(weight_factor ~ "p * p") }} AS p2
    , {{ render_sum(weight_factor ~ "p * p * p") }} AS p3
    , {{ render_sum(weight_factor ~ "p * p * p * p") }} AS p4
    , {{ render_sum("CASE WHEN n_pos > 0 THEN n_pos * weight * p END") }} AS p_pos
    , CAST(COALESCE(sum(CASE WHEN score >= 1 THEN n_pos + n_neg END), 0) AS {{ double }}) AS n_certain
    {% endif %}
    {% if query.row_schema.weight %}
    , {{ render_sum("(n_pos + n_neg) * w * w") }} AS w2
    {% if include_powers %}
    , {{ render_sum("(n_pos + n_neg) * w * w * p * (1 - p)") }} AS w2q
    , {{ render_sum("(n_pos + n_neg) * w * w * w * p * (1 - p)") }} AS w3q
    {% endif %}
    {% endif %}
FROM banded
GROUP BY segment, band
ORDER BY 1, 2
