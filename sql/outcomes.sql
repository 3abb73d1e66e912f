-- Each scored row with its outcome, and its outcome status if that outcome is excluded.
WITH {% include "outcome_sides.sql" %},

joined AS {{ inline }} (
    SELECT
        s.*,
        {% if outcomes %}
        {% for column in outcomes.columns %}
        o.{{ column }},
        {% endfor %}
        {% endif %}
        {% if not event_side %}
        0 AS event_age,
        {% else %}
        {% set event = event_side ~ ".event" %}
        -- The first age at which the event has happened. It is not above zero if the event came before the score.
        {% if horizon.in_months %}
        {{ event }}_months - s.scored_months
            + CASE WHEN {{ event }}_day_of_month > s.scored_day_of_month THEN 1 ELSE 0 END AS event_age,
        {% else %}
        {{ event }}_days - s.scored_days AS event_age,
        {% endif %}
        {% endif %}
        {% if not outcomes %}
        FALSE AS is_unmatched
        {% elif absence_is_an_outcome %}
        -- A list of events has no row for a case without one. Only a case with no key cannot be looked up.
        ({% for key in keys %}s.{{ key }} IS NULL{{ " OR " if not loop.last }}{% endfor %}) AS is_unmatched
        {% else %}
        o.kept IS NULL AS is_unmatched
        {% endif %}
    FROM aged s
    {% if outcomes %}
    LEFT JOIN outcomes o ON {% for key in keys %}o.{{ key }} = s.{{ key }}{{ " AND " if not loop.last }}{% endfor %}

    {% endif %}
),

classified_outcomes AS {{ inline }} (
    SELECT
        *,
        {% if event_side %}
        CASE WHEN event_age BETWEEN 1 AND {{ horizon.length }} THEN 1 ELSE 0 END AS derived_label,
        CASE WHEN is_unmatched THEN 0 ELSE event_age END AS vintage_event_age,
        {% endif %}
        CASE
            {% if has_future_rows %}
            WHEN is_future THEN 'future'
            {% endif %}
            WHEN age < {{ horizon.length if horizon else 0 }} THEN 'pending'
            WHEN is_unmatched THEN 'unmatched'
            {% if event_side %}
            WHEN event_age <= 0 THEN 'already'
            {% endif %}
        END AS outcome_status
    FROM joined
)

SELECT {% for alias, column in select_list.items() %}{{ column }} AS {{ alias }}{{ ", " if not loop.last }}{% endfor %}

FROM classified_outcomes
