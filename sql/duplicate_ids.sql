-- The number of rows that repeat an earlier row's id, and the smallest repeated id.
{% set id = columns | join(", ") %}
WITH {% include "records.sql" %},

duplicates AS (
    SELECT {{ id }}, count(*) - 1 AS extra_rows
    FROM records
    WHERE is_kept
    GROUP BY {{ id }}
    HAVING count(*) > 1
)

SELECT (SELECT CAST(sum(extra_rows) AS BIGINT) FROM duplicates) AS duplicate_count, {{ id }}
FROM duplicates
ORDER BY {{ columns | join(" NULLS LAST, ") }} NULLS LAST
LIMIT 1
