#include "engine/stage_sql.h"

const char *hr_groupable_columns(hr_arena *arena, const hr_dialect *dialect, const hr_transfer *transfer,
                                 const hr_indexes *columns)
{
    hr_texts expressions = {0};
    HR_EACH (index, columns) {
        const hr_field *field = &transfer->passages.items[*index].target;
        const char *name = hr_sql_name(arena, dialect, field->name);
        *HR_PUSH(arena, &expressions) = dialect->groupable ? dialect->groupable(arena, field, name) : name;
    }
    return hr_join(arena, &expressions, ", ");
}

const char *hr_sample_rows(hr_arena *arena, const hr_texts *names, const hr_rows *rows)
{
    enum { MOST_CELLS = 8 };
    hr_texts shown = {0};
    HR_EACH_ROW (row, rows) {
        hr_texts cells = {0};
        for (size_t i = 0; i < HR_MIN(rows->width, MOST_CELLS); i++)
            hr_texts_add(arena, &cells, "%s%s%.40s", i < names->count ? names->items[i] : "",
                         i < names->count ? " = " : "", row[i] ? row[i] : "NULL");
        hr_texts_add(arena, &shown, "%s%s", hr_join(arena, &cells, ", "), rows->width > MOST_CELLS ? ", ..." : "");
    }
    return hr_join(arena, &shown, "; ");
}
