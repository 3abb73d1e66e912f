-- Sums for each cell of several crosstabs. A cell is a combination of one bin from each column.
{% import "bin_macros.sql" as bins with context %}
WITH {% include "cases.sql" %},

{{ bins.render_binned(binnings) }},

cell_cases AS (
    SELECT
        binned.*,
        request_index,
        CASE request_index
        {% for table in tables %}
            WHEN {{ loop.index0 }} THEN {% for index, stride in table %}bin_{{ index }} * {{ stride }} + {% endfor %}0
        {% endfor %}
        END AS cell,
        -- PostgreSQL raises an error if a product underflows.
        CASE WHEN weight > 1e-40 THEN weight ELSE 0 END AS w
    FROM binned {{ bins.render_request_join(tables | length) }}
)

SELECT
    request_index,
    segment,
    CAST(cell AS BIGINT) AS cell,
    CAST(sum(n_pos) AS {{ double }}) AS n_pos,
    CAST(sum(n_neg) AS {{ double }}) AS n_neg,
    CAST(sum(pos) AS {{ double }}) AS pos,
    CAST(sum(neg) AS {{ double }}) AS neg
    {% if query.row_schema.weight %}
    , CAST(sum(CAST((n_pos + n_neg) * w * w AS {{ sum_type }})) AS {{ double }}) AS w2
    {% endif %}
    {% for factors in products %}
    , CAST(COALESCE(sum((n_pos + n_neg){% for index in factors %} * x_{{ index }}{% endfor %}), 0) AS {{ double }}) AS product_{{ loop.index0 }}
    {% endfor %}
FROM cell_cases
GROUP BY request_index, segment, cell
