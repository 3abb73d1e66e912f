-- Every distinct score, with each class's weight at it.
WITH {% include "cases.sql" %}

SELECT segment, score, CAST(sum(pos) AS {{ double }}) AS pos, CAST(sum(neg) AS {{ double }}) AS neg
FROM cases
WHERE pos > 0 OR neg > 0
GROUP BY segment, score
ORDER BY segment, score
LIMIT {{ limit }}
