{# The CTE `classified`: each row's segment, score and row_status.
   The CTE `cases`: the used rows, with each class's weight. Narrow types halve the sorting time. #}
{% set row_schema = query.row_schema %}
{% macro render_integer(expression) %}CAST(COALESCE({{ render_value(expression) }}, 0) AS BIGINT){% endmacro %}
{% set size = render_integer(row_schema.count) if row_schema.count else 1 %}
{% include "coded_records.sql" %},

classified AS {{ inline }} (
    SELECT
        CAST(
            {%- for key in query.keys[:-1] %}{{ render_code(key) }} * CAST({{ query.strides[loop.index0] }} AS {{ segment_type }}) + {% endfor -%}
            {{ render_code(query.keys[-1]) if query.keys else 0 }} AS {{ segment_type }}) AS segment,
        {{ render_value(query.score) }} AS score,
        {% if versus %}
        {{ render_value(versus) }} AS versus,
        {% endif %}
        {% if grade %}
        {{ render_value(grade) }} AS grade,
        {% endif %}
        {% for expression in extra_expressions %}
        {{ render_value(expression) }} AS x_{{ loop.index0 }},
        {% endfor %}
        {% if row_schema.cluster %}
        r.{{ row_schema.cluster.alias }} AS unit,
        {% endif %}
        {% if row_schema.outcome %}
        CASE WHEN {{ render_code(row_schema.outcome) }} = {{ query.positive }} THEN {{ size }} ELSE 0 END AS n_pos,
        CASE WHEN {{ render_code(row_schema.outcome) }} = {{ query.positive }} THEN 0 ELSE {{ size }} END AS n_neg,
        {% elif row_schema.pos_count %}
        {{ render_integer(row_schema.pos_count) }} AS n_pos,
        {{ render_integer(row_schema.neg_count) }} AS n_neg,
        {% else %}
        0 AS n_pos,
        {{ size }} AS n_neg,
        {% endif %}
        {{ render_value(row_schema.weight) if row_schema.weight else 1 }} AS weight,
        CASE
            {% if row_schema.future %}
            WHEN {{ render_code(row_schema.future) }} = {{ RowStatus.FUTURE.value }} THEN {{ RowStatus.FUTURE.value }}
            {% endif %}
            WHEN NOT is_kept THEN {{ RowStatus.FILTERED.value }}
            {% if row_schema.outcome_status %}
            WHEN {{ render_code(row_schema.outcome_status) }} <> {{ RowStatus.USED.value }} THEN {{ render_code(row_schema.outcome_status) }}
            {% endif %}
            {% if row_schema.outcome %}
            WHEN {{ render_code(row_schema.outcome) }} = {{ NO_VALUE }} THEN {{ RowStatus.MISSING.value }}
            {% if query.negative is none %}
            WHEN {{ render_code(row_schema.outcome) }} < 0 THEN {{ RowStatus.OTHER_LABEL.value }}
            {% else %}
            WHEN {{ render_code(row_schema.outcome) }} <> {{ query.positive }} AND {{ render_code(row_schema.outcome) }} <> {{ query.negative }}
                THEN {{ RowStatus.OTHER_LABEL.value }}
            {% endif %}
            {% endif %}
            {% for score in (query.score,) + query.required_values %}
            WHEN {{ render_value(score) }} IS NULL THEN {{ RowStatus.MISSING.value }}
            {% endfor %}
            ELSE {{ RowStatus.USED.value }}
        END AS row_status
    FROM coded r
),

cases AS {{ inline }} (
    {% if row_schema.is_plain %}
    SELECT *, CAST(n_pos AS SMALLINT) AS pos, CAST(n_neg AS SMALLINT) AS neg
    {% else %}
    SELECT *, CAST(n_pos * weight AS {{ weight_type }}) AS pos, CAST(n_neg * weight AS {{ weight_type }}) AS neg
    {% endif %}
    FROM classified
    WHERE TRUE
        {% if not every_row_is_used %}
        AND row_status = {{ RowStatus.USED.value }}
        {% endif %}
        {% if not row_schema.is_plain %}
        AND n_pos + n_neg > 0
        {% endif %}
)
