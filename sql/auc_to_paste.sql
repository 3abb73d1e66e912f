-- The AUC for each score and segment, for DuckDB or PostgreSQL: the probability that a positive ranks above a negative,
-- with ties counted as 0.5.
{% for note in notes %}
-- {{ note }}
{% endfor %}
WITH {% for name, sql in tables.items() %}{{ name }} AS (
    {{ sql }}
),

{% endfor %}
-- Each row's score value, oriented to increase with risk, and its weight as a positive and as a negative.
cases AS (
{% for case in cases %}
    SELECT
        {{ case.score }} AS score,
        {{ case.by }} AS "by",
        {{ case.segment }} AS segment,
        {{ case.value }} AS value,
        {{ positive }} AS pos,
        {{ negative }} AS neg
    FROM scored
    {% if where %}
    WHERE {{ where }}
    {% endif %}
    {% if not loop.last %}
    UNION ALL
    {% endif %}
{% endfor %}
),

-- One row for each distinct value.
levels AS (
    SELECT score, "by", segment, value, sum(pos) AS pos, sum(neg) AS neg
    FROM cases
    WHERE value IS NOT NULL{{ " AND lower(CAST(value AS TEXT)) <> 'nan'" if drops_missing }}
    GROUP BY score, "by", segment, value
),

-- The negative weight below each value, plus half of the negative weight tied with it.
ranked AS (
    SELECT *, sum(neg) OVER (PARTITION BY score, "by", segment ORDER BY value) - neg * 0.5 AS outscored
    FROM levels
)

SELECT
    score,
    "by",
    segment,
    sum(pos) AS {{ "weight_pos" if weighted else "n_pos" }},
    sum(neg) AS {{ "weight_neg" if weighted else "n_neg" }},
    CAST(sum(pos * outscored) AS DOUBLE PRECISION) / NULLIF(sum(pos) * sum(neg), 0) AS auc
FROM ranked
GROUP BY score, "by", segment
ORDER BY score, "by" NULLS FIRST, segment;
