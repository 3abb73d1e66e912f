-- Rows, cases and weight for each segment and row_status.
{% macro render_weight_sum(cases) -%}
CAST(sum(CAST(CASE WHEN row_status = {{ RowStatus.USED.value }} THEN {{ cases }} * weight END AS {{ weight_type }})) AS {{ double }})
{%- endmacro %}
WITH {% include "cases.sql" %}


SELECT
    segment,
    row_status,
    CAST(count(*) AS {{ double }}) AS n_rows,
    CAST(sum(n_pos) AS {{ double }}) AS n_pos,
    {% if query.row_schema.is_plain %}
    CAST(count(*) - sum(n_pos) AS {{ double }}) AS n_neg
    {% else %}
    CAST(sum(n_neg) AS {{ double }}) AS n_neg
    {% endif %}
    {% if query.row_schema.weight %}
    , {{ render_weight_sum("n_pos") }} AS pos
    , {{ render_weight_sum("n_neg") }} AS neg
    {% endif %}
FROM classified
GROUP BY segment, row_status
LIMIT {{ limit }}
