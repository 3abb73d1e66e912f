{# The CTE `records`: the source's rows, with null for NaN and for the values of rows that --where drops. #}
records AS {{ inline }} (
    SELECT
    {% for name, sql in cleaned.items() %}
        {{ sql }} AS {{ name }},
    {% endfor %}
        {{ filter_condition }} AS is_kept
    FROM ({{ projection }}) projected
)
