-- For each constraint: the number of violating rows, and the maximum and total of its expression.
{% macro render_scope(constraint) -%}
    {% if constraint.covers_filtered_rows %}TRUE{% else %}is_kept{% endif %}
    {%- if constraint.outcome %} AND {{ render_code(constraint.outcome) }} >= 0{% endif %}
{%- endmacro %}
{% macro render_violation(constraint) -%}
    {% set x = render_value(constraint.expression) %}
    {% if constraint.bounds -%}
        {{ x }} NOT BETWEEN {{ render_number(constraint.bounds[0]) }} AND {{ render_number(constraint.bounds[1]) }}
        {%- if constraint.is_integer %} OR {{ x }} <> floor({{ x }}){% endif %}
    {% else -%}
        {{ x }} IS NULL
    {%- endif %}
{%- endmacro %}
WITH {% include "coded_records.sql" %}


SELECT
{% for constraint in constraints %}
    count(CASE WHEN {{ render_scope(constraint) }} AND ({{ render_violation(constraint) }}) THEN 1 END) AS violation_count_{{ loop.index }},
    {% if constraint.bounds %}
    max(CASE WHEN {{ render_scope(constraint) }} THEN {{ render_value(constraint.expression) }} END) AS max_value_{{ loop.index }},
    {% else %}
    0 AS max_value_{{ loop.index }},
    {% endif %}
    {% if constraint.is_integer %}
    sum({{ render_value(constraint.expression) }}) AS total_{{ loop.index }}
    {% else %}
    0 AS total_{{ loop.index }}
    {% endif %}
    {{ "," if not loop.last }}
{% endfor %}
FROM coded r
