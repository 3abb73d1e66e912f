{# A window over a very large segment would run in one partition. So the score range is divided into buckets,
   windows run within each, and a bucket's offset is the weight of its segment's lower buckets. #}

{# A score's bucket: a binary search over `intervals`, and then equal steps within the matching interval.
   PostgreSQL raises an error if a product underflows, so 1e-200 is added to one factor. #}
{% macro render_bucket(column, intervals) -%}
    {% if not intervals -%}
        0
    {%- elif intervals | length > 1 -%}
        {% set half = intervals | length // 2 -%}
        CASE WHEN {{ column }} < {{ render_number(intervals[half].low) }}
            THEN {{ render_bucket(column, intervals[:half]) }}
            ELSE {{ render_bucket(column, intervals[half:]) }} END
    {%- elif intervals[0].slope -%}
        {{ intervals[0].first }} + floor(({{ column }} - {{ render_number(intervals[0].low) }} + {{ render_number(1e-200) }}) * {{ render_number(intervals[0].slope) }})
    {%- else -%}
        {{ intervals[0].first }}
    {%- endif %}
{%- endmacro %}

{# The sum of `column` over the preceding rows of `window`. #}
{% macro render_exclusive_sum(column, window) -%}
COALESCE(sum({{ column }}) OVER (PARTITION BY {{ window }} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0)
{%- endmacro %}

{# The CTEs <column>_rows, which has each row's bucket, and <column>_offsets, which has a row for each bucket. #}
{% macro render_offsets(column, intervals) %}
{{ column }}_rows AS {{ inline }} (
    SELECT segment, CAST({{ render_bucket(column, intervals) }} AS SMALLINT) AS bucket, {{ column }} AS score, pos, neg
    FROM cases
    {{ "WHERE pos > 0 OR neg > 0" if query.row_schema.weight }}
),

{{ column }}_offsets AS (
    SELECT
        segment,
        bucket,
        pos + neg AS size,
        CAST({{ render_exclusive_sum("pos", "segment ORDER BY bucket") }} AS {{ weight_type }}) AS pos_offset,
        CAST({{ render_exclusive_sum("neg", "segment ORDER BY bucket") }} AS {{ weight_type }}) AS neg_offset,
        CAST(sum(pos) OVER (PARTITION BY segment) AS {{ double }}) AS pos_total,
        CAST(sum(neg) OVER (PARTITION BY segment) AS {{ double }}) AS neg_total
    FROM (SELECT segment, bucket, sum(pos) AS pos, sum(neg) AS neg FROM {{ column }}_rows GROUP BY segment, bucket) sums
)
{%- endmacro %}

{# The CTE <column>_levels: each distinct score, with each class's weight at it and below it in its bucket. #}
{% macro render_levels(column, rows) %}
{{ column }}_levels AS (
    SELECT
        *,
        {{ render_exclusive_sum("pos", "bucket, segment ORDER BY score") }} AS pos_within,
        {{ render_exclusive_sum("neg", "bucket, segment ORDER BY score") }} AS neg_within
    FROM (
        SELECT segment, bucket, score, CAST(sum(pos) AS {{ weight_type }}) AS pos, CAST(sum(neg) AS {{ weight_type }}) AS neg
        FROM {{ rows }}
        GROUP BY segment, bucket, score
    ) sums
)
{%- endmacro %}

{# Whether one of `ranks` lies in the weight interval from `below` to `below + size`, in a segment of weight `total`.
   Ranks are usually integers (thousandths). Nearly every row spans at most one integer, which is fast to test. #}
{% macro render_contains_rank(below, size, total) -%}
    {% set start = "%d * CAST(%s AS %s) / (%s)" % (QuantileLevels.RANK_SCALE, below, double, total) %}
    {% set end = "%d * CAST(%s + %s AS %s) / (%s) + %s" % (QuantileLevels.RANK_SCALE, below, size, double, total, render_number(QuantileLevels.RANK_TOLERANCE)) %}
    CASE
    WHEN {{ size }} = 0 THEN FALSE
    {% if ranks_are_integers %}
    WHEN floor({{ end }}) <= {{ start }} THEN FALSE
    WHEN floor({{ end }}) - 1 <= {{ start }} THEN floor({{ end }}) IN ({{ ranks | join(", ") }})
    {% endif %}
    ELSE
        {% for rank in ranks %}
        ({{ start }} < {{ render_number(rank) }} AND {{ render_number(rank) }} <= {{ end }}){{ " OR" if not loop.last }}
        {% endfor %}
    END
{%- endmacro %}
