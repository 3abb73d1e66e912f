-- For each band: sums of products of the cluster totals, and the same sums with each case as a cluster.
{% macro render_sum(term) %}CAST(sum(CAST({{ term }} AS {{ sum_type }})) AS {{ double }}){% endmacro %}
{% macro render_square_sum(term) %}CAST(sum(CAST({{ term }} AS {{ square_sum_type }})) AS {{ double }}){% endmacro %}
WITH {% include "cases.sql" %},

{% include "banded_cases.sql" %},

clusters AS (
    SELECT
        segment,
        band,
        {{ render_sum("(n_pos + n_neg) * w") }} AS w,
        {{ render_sum("n_pos * w") }} AS y,
        {{ render_sum("(n_pos * (1 - p) - n_neg * p) * w") }} AS r,
        {{ render_sum("(n_pos + n_neg) * w * w") }} AS ww_cases,
        {{ render_sum("n_pos * w * w") }} AS yy_cases,
        {{ render_sum("(n_pos * (1 - p) - n_neg * p) * w * w") }} AS wr_cases,
        {{ render_sum("(n_pos * (1 - p) * (1 - p) + n_neg * p * p) * w * w") }} AS rr_cases
    FROM banded
    GROUP BY segment, band, unit
)

SELECT
    segment,
    CAST(band AS BIGINT) AS band,
    {% for a, b in ("ww", "wy", "yy", "wr", "rr") %}
    {{ render_square_sum(a ~ " * " ~ b) }} AS {{ a }}{{ b }},
    {% endfor %}
    {{ render_sum("ww_cases") }} AS ww_cases,
    {{ render_sum("yy_cases") }} AS yy_cases,
    {{ render_sum("wr_cases") }} AS wr_cases,
    {{ render_sum("rr_cases") }} AS rr_cases
FROM clusters
GROUP BY segment, band
ORDER BY 1, 2
