#include "engine/check/stage_sql.h"

#include "core/base/utf8.h"

const char *hr_groupable_columns(hr_arena *arena, const hr_dialect *dialect, const hr_transfer *transfer,
                                 const hr_indexes *columns)
{
    hr_texts expressions = {0};
    HR_EACH (index, columns) {
        const hr_field *field = &transfer->mappings.items[*index].target;
        const char *name = hr_sql_name(arena, dialect, field->name);
        *HR_PUSH(arena, &expressions) = dialect->groupable ? dialect->groupable(arena, field, name) : name;
    }
    return hr_join(arena, &expressions, ", ");
}

const char *hr_grouping_columns(hr_arena *arena, const hr_dialect *dialect, const hr_transfer *transfer,
                                const hr_indexes *columns)
{
    hr_texts names = {0};
    HR_EACH (index, columns)
        *HR_PUSH(arena, &names) = transfer->mappings.items[*index].target.name;
    return hr_sql_grouping(arena, dialect, &transfer->writing.spec.fields, &names,
                           hr_groupable_columns(arena, dialect, transfer, columns));
}

const char *hr_partitioning_columns(hr_arena *arena, const hr_dialect *dialect, const hr_transfer *transfer,
                                    const hr_indexes *columns)
{
    hr_texts parts = {0};
    HR_EACH (index, columns) {
        const char *value = hr_groupable_columns(arena, dialect, transfer, &(hr_indexes){index, 1});
        *HR_PUSH(arena, &parts) =
            hr_sql_partition_term(arena, dialect, &transfer->mappings.items[*index].target, value);
    }
    return hr_join(arena, &parts, ", ");
}

static const char *shorten(hr_arena *arena, const char *cell)
{
    enum { LONGEST = 40 };
    size_t shown = hr_utf8_prefix(cell, strlen(cell), LONGEST);
    return hr_format(arena, "%.*s%s", (int)shown, cell, cell[shown] ? "..." : "");
}

const char *hr_same_values(hr_arena *arena, const hr_dialect *dialect, const hr_texts *columns)
{
    hr_texts matches = {0};
    HR_EACH (column, columns) {
        const char *name = hr_sql_name(arena, dialect, *column);
        hr_texts_add(arena, &matches, "target.%s = staged.%s", name, name);
    }
    return hr_join(arena, &matches, " AND ");
}

const char *hr_sample_rows(hr_arena *arena, const hr_texts *names, const hr_rows *rows)
{
    enum { MOST_CELLS = 8 };
    hr_texts shown = {0};
    HR_EACH_ROW (row, rows) {
        hr_texts cells = {0};
        for (size_t i = 0; i < HR_MIN(rows->width, MOST_CELLS); i++)
            hr_texts_add(arena, &cells, "%s%s%s", i < names->count ? names->items[i] : "",
                         i < names->count ? " = " : "", row[i] ? shorten(arena, row[i]) : "NULL");
        hr_texts_add(arena, &shown, "%s%s", hr_join(arena, &cells, ", "), rows->width > MOST_CELLS ? ", ..." : "");
    }
    return hr_join(arena, &shown, "; ");
}
