#include "sql/stage_rows.h"

const char *hr_sql_key_grouping(hr_arena *arena, const hr_dialect *dialect, const hr_writing *writing)
{
    const hr_texts *key = hr_writing_row_key(writing);
    return hr_sql_grouping(arena, dialect, &writing->spec.fields, key, hr_sql_names(arena, dialect, key));
}

const char *hr_sql_key_partitioning(hr_arena *arena, const hr_dialect *dialect, const hr_writing *writing)
{
    hr_texts parts = {0};
    HR_EACH (name, hr_writing_row_key(writing))
        *HR_PUSH(arena, &parts) = hr_sql_partition_term(arena, dialect, hr_fields_find(&writing->spec.fields, *name),
                                                        hr_sql_name(arena, dialect, *name));
    return hr_join(arena, &parts, ", ");
}

static const char *ranking(hr_arena *arena, const hr_dialect *dialect, const hr_writing *writing)
{
    const char *key = hr_sql_names(arena, dialect, hr_writing_row_key(writing));
    hr_texts order = {0};
    if (writing->spec.cursor)
        *HR_PUSH(arena, &order) = writing->spec.cursor_order;
    if (writing->spec.order)
        hr_texts_add(arena, &order, "%s DESC%s", hr_sql_name(arena, dialect, writing->spec.order),
                     dialect->nulls_are_lowest ? "" : " NULLS LAST");
    return hr_format(arena, "row_number() OVER (PARTITION BY %s ORDER BY %s)",
                     hr_sql_key_partitioning(arena, dialect, writing),
                     order.count ? hr_join(arena, &order, ", ") : key);
}

static const char *newest_rows(hr_arena *arena, const hr_dialect *dialect, const hr_writing *writing, bool deleted)
{
    const char *columns = hr_sql_names(arena, dialect, &writing->spec.columns);
    return hr_format(arena,
                     "(SELECT %s FROM (SELECT %s, %s AS " HR_OWN_PREFIX "rank, %s AS " HR_OWN_PREFIX "deletes FROM %s) "
                     "AS ranked WHERE " HR_OWN_PREFIX "rank = 1 AND " HR_OWN_PREFIX "deletes = %d)",
                     columns, columns, writing->result.repeated_rows ? ranking(arena, dialect, writing) : "1",
                     writing->spec.deleted ? hr_format(arena, "CASE WHEN %s THEN 1 ELSE 0 END", writing->spec.deleted)
                                           : "0",
                     writing->strategy.stage, deleted);
}

const char *hr_sql_new_rows(hr_arena *arena, const hr_dialect *dialect, const hr_writing *writing)
{
    return writing->result.repeated_rows || writing->spec.deleted ? newest_rows(arena, dialect, writing, false)
                                                                  : writing->strategy.stage;
}

const char *hr_sql_deleted_rows(hr_arena *arena, const hr_dialect *dialect, const hr_writing *writing)
{
    return newest_rows(arena, dialect, writing, true);
}

const char *hr_sql_rows_with_keys(hr_arena *arena, const hr_writing *writing, const char *keys, const char *match)
{
    return hr_format(arena, "%s AS target WHERE EXISTS (SELECT 1 FROM %s AS staged WHERE %s)",
                     writing->target.table.relation, keys, match);
}
