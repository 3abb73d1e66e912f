{# The scores and the outcomes, each with normalized keys and with dates as integers. #}
{% macro normalize_text(text) -%}
CASE
    WHEN {{ text }} LIKE '%.%0' AND regexp_replace({{ text }}, '^-?[0-9]+[.]0+$', '') = '' THEN split_part({{ text }}, '.', 1)
    WHEN {{ text }} LIKE '%:00:00%' THEN regexp_replace({{ text }}, '[ T]00:00:00([.]0+)?$', '')
    ELSE {{ text }}
END
{%- endmacro %}

{# Integer keys on both sides are joined as integers. Anything else is joined as text, in which 7.0 is 7. #}
{% macro key(column, kind) -%}
{% if kind == "integer" %}{{ column }}
{%- elif kind == "float" %}
CASE
    WHEN abs({{ column }}) < 1e18 AND {{ column }} = floor({{ column }}) THEN CAST(CAST({{ column }} AS BIGINT) AS {{ token }})
    ELSE NULLIF(lower(CAST({{ column }} AS {{ token }})), 'nan')
END
{%- else %}{{ normalize_text("CAST(%s AS %s)" % (column, token)) }}{% endif %}
{%- endmacro %}

{% for side in sides %}
{{ side.name }} AS {{ inline }} (
    SELECT
        {% for column, kind in side.keys %}
        {{ key("t." ~ column, kind) }} AS key_{{ loop.index0 }},
        {% endfor %}
        {% for date in side.dates %}
        {% for part in ("cohort", "days", "months", "day_of_month") %}
        {{ date.role }}.{{ part }} AS {{ date.role }}_{{ part }},
        {% endfor %}
        {% endfor %}
        {% for column in side.columns %}
        t.{{ column }},
        {% endfor %}
        {% if has_future_rows and side.name == "scores" %}
        -- A row scored after --as-of is outside the sample, like one that --where drops.
        ({{ side.filter_sql }} = 1 AND scored.days > {{ as_of.days }}) AS is_future,
        CASE WHEN scored.days > {{ as_of.days }} THEN 0 ELSE {{ side.filter_sql }} END AS kept
        {% else %}
        {{ side.filter_sql }} AS kept
        {% endif %}
    FROM ({{ side.sql }}) t
    {% for date in side.dates %}
    LEFT JOIN {{ date.calendar }} {{ date.role }} ON {{ date.role }}.token = {{ date.token }}
    {% endfor %}
),
{% endfor %}

{# A row's age is the number of whole months or days since its scoring date. A month after 31 January is
   the last day of February. #}
aged AS {{ inline }} (
    SELECT
        *,
        {% if not horizon %}
        0 AS age
        {% elif horizon.in_months %}
        {{ as_of.months }} - scored_months
            {{ "" if as_of.ends_month else "- CASE WHEN scored_day_of_month > %d THEN 1 ELSE 0 END" % as_of.day_of_month }} AS age
        {% else %}
        {{ as_of.days }} - scored_days AS age
        {% endif %}
    FROM scores
)
