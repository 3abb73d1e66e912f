-- The number of rows in the source.
WITH {% include "records.sql" %}

SELECT count(*) AS n FROM records
