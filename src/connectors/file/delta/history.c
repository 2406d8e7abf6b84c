#include "connectors/file/delta/history.h"

/* `info` is missing where the commit is, or has none. */
static hr_status read_info(const hr_delta_table *table, hr_arena *arena, int64_t version, hr_file_info *file,
                           hr_json_value *info, hr_error *err)
{
    hr_span commit;
    hr_json_part action;
    HR_TRY(hr_delta_read_commit(table, arena, version, file, &commit, err));
    do
        HR_TRY(hr_delta_next_action(arena, &commit, &action, err));
    while (action.name && !hr_text_equal(action.name, "commitInfo"));
    *info = action.value;
    return HR_OK;
}

/* Spark and we write a metric as a string, and delta-rs as a number under another name. */
static hr_amount loaded_rows(hr_arena *arena, hr_json_value info)
{
    static const char *const names[] = {"numSourceRows", "numOutputRows", "num_source_rows", "num_added_rows"};
    hr_json_value metrics = hr_json_member(info, "operationMetrics");
    for (size_t i = 0; i < HR_COUNT(names); i++) {
        hr_json_value rows = hr_json_member(metrics, names[i]);
        if (rows.kind == HR_TOKEN_NUMBER)
            return (hr_amount){(double)HR_MAX(hr_delta_integer(metrics, names[i]), 0), true};
        if (rows.kind == HR_TOKEN_STRING)
            return (hr_amount){(double)hr_cell_count(hr_json_string(arena, rows)), true};
    }
    return (hr_amount){0};
}

static const char *parameter(hr_arena *arena, hr_json_value info, const char *name)
{
    return hr_json_string(arena, hr_json_member(hr_json_member(info, "operationParameters"), name));
}

hr_status hr_delta_list_versions(const hr_delta_table *table, size_t most, hr_table_versions *versions, hr_error *err)
{
    hr_arena *arena = table->endpoint->arena;
    int64_t newest = table->snapshot.version,
            count = (int64_t)HR_MIN(most, (uint64_t)(newest + 1 - table->first_commit));
    for (int64_t number = newest; number > newest - count; number--) {
        HR_AUTO(hr_arena) scratch = {0};
        hr_file_info file;
        hr_json_value info;
        HR_TRY(read_info(table, &scratch, number, &file, &info, err));
        if (file.type == HR_FILE_MISSING)
            continue;
        int64_t stated = hr_delta_integer(info, "timestamp");
        const char *operation = hr_json_string(arena, hr_json_member(info, "operation"));
        const char *mode = parameter(arena, info, "mode");
        *HR_PUSH(arena, versions) = (hr_table_version){
            number, stated > 0 && stated < INT64_MAX / 1000 ? stated * 1000 : file.modified * 1000000,
            operation && mode ? hr_format(arena, "%s (%s)", operation, mode) : operation,
            hr_json_string(arena, hr_json_member(info, "engineInfo")), loaded_rows(&scratch, info)};
    }
    return HR_OK;
}

hr_status hr_delta_was_overwritten(const hr_delta_table *table, int64_t after, bool *was, hr_error *err)
{
    *was = false;
    for (int64_t number = table->snapshot.version; !*was && number > after && number >= table->first_commit; number--) {
        HR_AUTO(hr_arena) arena = {0};
        hr_file_info file;
        hr_json_value info;
        HR_TRY(read_info(table, &arena, number, &file, &info, err));
        const char *operation = hr_json_string(&arena, hr_json_member(info, "operation"));
        const char *writer = hr_json_string(&arena, hr_json_member(info, "engineInfo"));
        const char *predicate = parameter(&arena, info, "predicate");
        if (!operation || (writer && hr_text_starts(writer, HR_DELTA_WRITER "/")))
            continue;
        *was = hr_text_equal(operation, "RESTORE") || strstr(operation, "REPLACE TABLE") ||
               (hr_text_equal(parameter(&arena, info, "mode"), "Overwrite") &&
                (!predicate || hr_text_equal(predicate, "[]")));
    }
    return HR_OK;
}

hr_status hr_delta_is_by_delta_rs(const hr_delta_table *table, int64_t version, bool *is, hr_error *err)
{
    HR_AUTO(hr_arena) arena = {0};
    hr_file_info file;
    hr_json_value info;
    HR_TRY(read_info(table, &arena, version, &file, &info, err));
    const char *writer = hr_json_string(&arena, hr_json_member(info, "engineInfo"));
    if (!writer)
        writer = hr_json_string(&arena, hr_json_member(info, "clientVersion"));
    *is = writer && hr_text_starts(writer, "delta-rs");
    return HR_OK;
}
