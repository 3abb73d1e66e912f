-- The outcome rows that no scored row counts. Rows that --where drops take part: their outcomes are out of scope.
{% set matches %}{% for key in keys %}o.{{ key }} = s.{{ key }}{{ " AND " if not loop.last }}{% endfor %}{% endset %}
WITH {% include "outcome_sides.sql" %}
{% if label %}

SELECT CAST(o.{{ label }} AS {{ token }}) AS label, count(*) AS n_unmatched
FROM outcomes o
LEFT JOIN aged s ON {{ matches }}
WHERE s.kept IS NULL
GROUP BY 1
ORDER BY 2 DESC, 1
LIMIT {{ max_rows }}
{% else %}
,

events AS (
    SELECT
        o.event_days,
        count(*) AS n_rows,
        count(s.kept) AS n_scores,
        {{ "count(CASE WHEN s.is_future THEN 1 END)" if has_future_rows else 0 }} AS n_future,
        min(s.scored_days) AS first_scored_days,
        count(CASE WHEN s.kept = 1 AND s.age >= {{ horizon.length }} THEN 1 END) AS n_due
    FROM outcomes o
    LEFT JOIN aged s ON {{ matches }}
    WHERE o.event_days IS NOT NULL
    GROUP BY o.event_days, o.{{ keys | join(", o.") }}
),

by_day AS (
    SELECT
        event_days,
        CAST(sum(CASE WHEN n_scores = 0 THEN n_rows ELSE 0 END) AS BIGINT) AS n_unmatched,
        count(CASE WHEN n_scores > 0 THEN 1 END) AS n_matched,
        count(CASE WHEN n_scores - n_future > 1 THEN 1 END) AS n_rescored,
        count(CASE WHEN n_due > 0 THEN 1 END) AS n_due,
        count(CASE WHEN n_due > 0 AND event_days <= first_scored_days THEN 1 END) AS n_already
    FROM events
    GROUP BY event_days
),

closed AS (
    SELECT min(scored_days) AS first_days, max(scored_days) AS last_days
    FROM aged
    WHERE kept = 1 AND age >= {{ horizon.length }}
)

SELECT * FROM by_day CROSS JOIN closed WHERE first_days IS NOT NULL
{% endif %}
