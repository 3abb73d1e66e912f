-- The distinct combinations of the bins of many columns, packed into integers, with their case counts.
{% import "bin_macros.sql" as bins with context %}
{% set group_columns %}
{% for word in words %}word_{{ loop.index0 }}{{ ", " if not loop.last }}{% endfor %}
{{- ", weight" if query.row_schema.weight }}{{ ", unit" if query.row_schema.cluster }}
{%- endset %}
WITH {% include "cases.sql" %},

{{ bins.render_binned(binnings) }},

packed AS (
    SELECT
        binned.*
        {% for word in words %}
        , {% for index, multiplier in word %}bin_{{ index }} * {{ multiplier }} + {% endfor %}0 AS word_{{ loop.index0 }}
        {% endfor %}
    FROM binned
)

SELECT {{ group_columns }}, CAST(sum(n_pos) AS BIGINT) AS n_pos, CAST(sum(n_neg) AS BIGINT) AS n_neg
FROM packed
GROUP BY {{ group_columns }}
