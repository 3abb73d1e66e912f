-- A deterministic sample of the distinct scores. It sets the bucket boundaries, and affects no result.
WITH {% include "cases.sql" %}

SELECT DISTINCT score FROM cases WHERE {{ hash }}(score) % {{ sampling_step }} = 0
