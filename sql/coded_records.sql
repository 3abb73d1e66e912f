{# The CTE `coded`: the records with an integer code for each label, grade and key, as code_0, code_1 and so on.
   Strings are joined to small lookup tables that rocaudit registers. #}
{% include "records.sql" %},

coded AS {{ inline }} (
    SELECT
        r.*
        {% for lookup in lookups %}
        , {{ lookup.code }} AS {{ lookup.name }}
        {% endfor %}
    FROM records r
    {% for lookup in lookups if lookup.join %}
    {{ lookup.join }}
    {% endfor %}
)
