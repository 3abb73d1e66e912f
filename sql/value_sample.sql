-- A deterministic sample of each column's distinct values, from the ranges that contain its quantiles.
{% import "bin_macros.sql" as bins with context %}
WITH {% include "cases.sql" %},
{{ bins.render_stacked(searches) }}
SELECT DISTINCT request_index, x
FROM stacked
{# In DuckDB, a remainder is ten times slower if the divisor is not a constant. #}
WHERE {% call(x, search) bins.render_request_case(searches) %}{{ hash }}(x) % {{ search.sampling_step }} = 0{% endcall %}
