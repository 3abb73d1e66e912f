-- Join statistics: the row count of each side, the matched rows and the duplicate keys.
{% set key = keys | join(", ") %}
{% set has_key = keys | join(" IS NOT NULL AND ") ~ " IS NOT NULL" %}
{% macro total(term, condition="TRUE") %}CAST(COALESCE(sum(CASE WHEN {{ condition }} THEN {{ term }} END), 0) AS BIGINT){% endmacro %}
WITH {% include "outcome_sides.sql" %},

stacked AS (
    {# With `by_date`, a key is a duplicate only if it repeats on one date. #}
    {% if by_date %}
    SELECT {{ key }}, count(*) AS n_scores, max(age) AS age, 0 AS n_outcomes, 0 AS n_future
    FROM aged
    WHERE kept = 1
    GROUP BY {{ key }}, scored_days
    {% else %}
    SELECT {{ key }}, 1 AS n_scores, age, 0 AS n_outcomes, 0 AS n_future FROM aged WHERE kept = 1
    {% endif %}
    UNION ALL
    SELECT {{ key }}, 0, 0, 1, 0 FROM outcomes
    {% if has_future_rows %}
    -- The outcome of a row scored after --as-of is not an unmatched outcome.
    UNION ALL
    SELECT {{ key }}, 0, 0, 0, 1 FROM aged WHERE is_future
    {% endif %}
),

key_counts AS (
    SELECT
        {{ key }},
        {{ has_key }} AS has_key,
        sum(n_scores) AS n_scores,
        {% if by_date %}
        sum(greatest(n_scores - 1, 0)) AS duplicate_count,
        {% else %}
        greatest(sum(n_scores) - 1, 0) AS duplicate_count,
        {% endif %}
        max(age) AS age,
        sum(n_future) AS n_future,
        sum(n_outcomes) AS n_outcomes
    FROM stacked
    GROUP BY {{ key }}
)

{% set text %}concat_ws(', ', {% for name in keys %}CAST({{ name }} AS {{ token }}){{ ", " if not loop.last }}{% endfor %}){% endset %}
{% if near_misses %}
-- Unmatched keys that differ only in letter case, spaces or leading zeros.
SELECT min(CASE WHEN n_scores > 0 THEN {{ text }} END) AS score_key, min(CASE WHEN n_outcomes > 0 THEN {{ text }} END) AS outcome_key
FROM key_counts
WHERE has_key AND (n_scores = 0 OR n_outcomes = 0)
GROUP BY {% for name in keys %}regexp_replace(replace(lower(CAST({{ name }} AS {{ token }})), ' ', ''), '^0+', ''){{ ", " if not loop.last }}{% endfor %}

HAVING max(n_scores) > 0 AND max(n_outcomes) > 0
ORDER BY 1
LIMIT 1
{% else %}
SELECT
    {{ total("n_scores") }} AS n_scores,
    {{ total("n_scores", "has_key AND n_outcomes > 0") }} AS n_scores_matched,
    {{ total("n_outcomes") }} AS n_outcomes,
    {{ total("n_outcomes", "has_key AND n_scores + n_future > 0") }} AS n_outcomes_matched,
    {{ total("1", "n_scores > 0 AND age >= %d" % (horizon.length if horizon else 0)) }} AS n_keys_due,
    {{ total("duplicate_count", "has_key") }} AS score_duplicate_count,
    {{ total("n_outcomes - 1", "has_key AND n_outcomes > 1") }} AS outcome_duplicate_count,
    min(CASE WHEN has_key AND duplicate_count > 0 THEN {{ text }} END) AS duplicate_score_key,
    min(CASE WHEN has_key AND n_outcomes > 1 THEN {{ text }} END) AS duplicate_outcome_key,
    {% for end in ("min", "max") %}
    {{ end }}(CASE WHEN has_key AND n_scores > 0 THEN {{ text }} END) AS {{ end }}_score_key,
    {{ end }}(CASE WHEN has_key AND n_outcomes > 0 THEN {{ text }} END) AS {{ end }}_outcome_key{{ "," if not loop.last }}
    {% endfor %}
FROM key_counts
{% endif %}
