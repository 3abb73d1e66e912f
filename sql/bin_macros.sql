{# Macros for the queries that count by bins. The binned expressions are the columns x_0, x_1, ... of `cases`. #}

{# The number of `edges` at or below `x`, by binary search. The edges are SQL expressions, ascending, nulls last. #}
{% macro render_edge_search(x, edges, first=0) -%}
{% set half = edges | length // 2 %}
{% if edges | length %}
CASE WHEN {{ x }} >= {{ edges[half] }} THEN {{ render_edge_search(x, edges[half + 1:], first + half + 1) }} ELSE {{ render_edge_search(x, edges[:half], first) }} END
{%- else %}{{ first }}{% endif %}
{%- endmacro %}

{# The same for `edges` that are numbers. #}
{% macro render_edge_count(x, edges) %}{{ render_edge_search(x, render_numbers(edges)) }}{% endmacro %}

{# The bin of `x`. Null gets the bin after the last. #}
{% macro render_bin(x, edges) -%}
CASE WHEN {{ x }} IS NULL THEN {{ edges | length + 1 }} ELSE {{ render_edge_count(x, edges) }} END
{%- endmacro %}

{# The CTE `binned`: the cases with the columns bin_0, bin_1 and so on. #}
{% macro render_binned(binnings) %}
binned AS (
    SELECT
        cases.*
        {% for binning in binnings %}
        {% set x = "x_%d" % loop.index0 %}
        , CAST({{ "COALESCE(%s, %d)" % (x, binning.size - 1) if binning.edges is none else render_bin(x, binning.edges) }} AS BIGINT) AS bin_{{ loop.index0 }}
        {% endfor %}
    FROM cases
)
{%- endmacro %}

{# A join that repeats each row `count` times, numbered by `request_index`. #}
{% macro render_request_join(count) -%}
CROSS JOIN (VALUES {% for index in range(count) %}({{ index }}){{ ", " if not loop.last }}{% endfor %}) AS requests (request_index)
{%- endmacro %}

{# A CASE on `request_index`. Each branch is the caller's SQL for that column's name and quantile search. #}
{% macro render_request_case(searches) -%}
CASE request_index {% for search in searches %} WHEN {{ loop.index0 }} THEN {{ caller("x_%d" % loop.index0, search) }}{% endfor %} END
{%- endmacro %}

{# The CTE `stacked`: the cases once for each column, where the column's value `x` is in an active range. #}
{% macro render_stacked(searches) %}
stacked AS (
    SELECT *
    FROM (
        SELECT
            cases.*,
            request_index,
            {% call(x, search) render_request_case(searches) %}{{ x }}{% endcall %} AS x,
            {% call(x, search) render_request_case(searches) %}{{ render_edge_count(x, search.edges) }}{% endcall %} AS in_range
        FROM cases {{ render_request_join(searches | length) }}
    ) ranged
    WHERE pos + neg > 0
        AND x IS NOT NULL
        AND {% call(x, search) render_request_case(searches) %}in_range IN ({{ search.active_ranges | join(", ") }}){% endcall %}

)
{%- endmacro %}
