-- A categorical column's distinct values, each with the token that the lookup tables join on.
WITH {% include "records.sql" %}

SELECT DISTINCT {{ column }}, CAST({{ column }} AS {{ token }}) AS token
FROM records
LIMIT {{ limit }}
