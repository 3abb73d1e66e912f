-- Statistics of the count columns for each combination of keys, from which totals rows are detected.
WITH {% include "records.sql" %}


SELECT
{% for key in key_columns %}
    {{ key }},
{% endfor %}
{% for column in count_columns %}
    sum({{ column }}) AS {{ column }}_sum,
    max({{ column }}) AS {{ column }}_max,
    min(NULLIF({{ column }}, 0)) AS {{ column }}_min,
    sum({{ column }} * {{ column }}) AS {{ column }}_squares,
{% endfor %}
    min({{ count_columns | join(" + ") }}) AS min_row_size,
    max({{ count_columns | join(" + ") }}) AS max_row_size,
    count(*) AS row_count
FROM records
WHERE is_kept
{% for column in count_columns %}
    AND {{ column }} BETWEEN 0 AND {{ render_number(max_count) }} AND {{ column }} = floor({{ column }})
{% endfor %}
    AND ({{ count_columns | join(" > 0 OR ") }} > 0)
{% if key_columns %}
GROUP BY {{ key_columns | join(", ") }}
{% else %}
HAVING count(*) > 0
{% endif %}
