{# The CTE `banded`: the cases with their band, which is the grade or the number of edges at or below the score.
   Each edge is a literal or, if the segments have different edges, a column of `edge_table`. #}
{% import "bin_macros.sql" as bins with context %}
banded AS (
    SELECT
        cases.*,
        {% if grade %}
        COALESCE(grade, {{ grade.encoding.size }}) AS band,
        {% else %}
        {{ bins.render_edge_search("score", edges) }} AS band,
        {% endif %}
        -- PostgreSQL raises an error if a product underflows.
        CASE WHEN score > 1 THEN 1 WHEN score > 1e-40 THEN score ELSE 0 END AS p,
        CASE WHEN weight > 1e-40 THEN weight ELSE 0 END AS w
    FROM cases
    {% if edge_table %}
    JOIN {{ edge_table }} edges ON edges.segment = cases.segment
    {% endif %}
)
