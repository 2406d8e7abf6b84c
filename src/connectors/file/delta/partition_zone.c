#include "connectors/file/delta/partition_zone.h"

#include "connectors/file/delta/history.h"

static bool needs_zone(const hr_field *field, const char *value)
{
    if (field->type->kind != HR_TIMESTAMP || !field->type->zoned || !value || !*value)
        return false;
    const char *clock = strchr(value, ':');
    return !clock || !strpbrk(clock, "Z+-");
}

static bool file_needs_zone(const hr_delta_table *table, const hr_fields *fields, const hr_delta_file *file)
{
    HR_AUTO(hr_arena) arena = {0};
    HR_EACH (name, &table->partition_columns) {
        const hr_field *field = hr_fields_find(fields, *name);
        if (field->type->zoned && needs_zone(field, hr_delta_partition_value(&arena, file, *name)))
            return true;
    }
    return false;
}

hr_status hr_delta_find_zones(const hr_delta_table *table, const hr_fields *fields, hr_error *err)
{
    int64_t examined = -1;
    bool means_utc = false;
    HR_EACH (each, &table->snapshot.files) {
        hr_delta_file *file = *each;
        if (file->is_removed || !file_needs_zone(table, fields, file))
            continue;
        /* A checkpoint does not say who wrote a file. The oldest commit that is left is the nearest witness. */
        int64_t version = HR_MAX(file->filled_in, table->first_commit);
        if (version != examined)
            HR_TRY(hr_delta_is_by_delta_rs(table, version, &means_utc, err));
        examined = version;
        file->zone = means_utc ? NULL : table->endpoint->rules->zone;
        file->has_zone = means_utc || file->zone;
    }
    return HR_OK;
}

hr_status hr_delta_find_partition(hr_arena *arena, const hr_delta_file *file, const hr_field *field, const char **value,
                                  hr_error *err)
{
    *value = hr_delta_partition_value(arena, file, field->name);
    if (file->has_zone || !needs_zone(field, *value))
        return HR_OK;
    return hr_fail(err, HR_ERR_DATA,
                   "the partition \"%.100s\" of column \"%s\" names no zone; give --timezone UTC, or the other zone in "
                   "which its writer ran",
                   *value, field->name);
}
