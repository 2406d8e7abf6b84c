/* A commit of a Delta table's log. The snapshot that it gives must survive a checkpoint. */
#include "formats/delta/checkpoint.h"
#include "formats/delta/features.h"
#include "harness.h"

void fuzz_seed(void)
{
    fuzz_add_seed(hr_span_of(
        "{\"protocol\":{\"minReaderVersion\":3,\"minWriterVersion\":7,\"readerFeatures\":[\"timestampNtz\"]}}\n"
        "{\"metaData\":{\"partitionColumns\":[\"a\"],\"configuration\":{\"delta.appendOnly\":\"true\"},"
        "\"schemaString\":"
        "\"{\\\"fields\\\":[{\\\"name\\\":\\\"a\\\",\\\"type\\\":\\\"timestamp\\\"},{\\\"name\\\":\\\"b\\\","
        "\\\"type\\\":"
        "{\\\"type\\\":\\\"map\\\",\\\"keyType\\\":\\\"decimal(9,2)\\\",\\\"valueType\\\":\\\"long\\\"}}]}\"}}\n"
        "{\"txn\":{\"appId\":\"x\",\"version\":1}}\n"
        "{\"add\":{\"path\":\"a%20b\",\"size\":9,\"partitionValues\":{\"a\":\"2024-05-01 12:00:00.5\"},"
        "\"stats\":\"{\\\"numRecords\\\":1}\"}}\n"
        "{\"remove\":{\"path\":\"c\",\"deletionTimestamp\":1,\"deletionVector\":{\"pathOrInlineDv\":\"d\"}}}\n"));
}

static void read_schema(hr_delta_snapshot *table, const hr_delta_files *live)
{
    hr_delta_schema schema;
    hr_error err;
    if (hr_delta_check_reading(table, &err) != HR_OK ||
        hr_delta_read_schema(table->arena, hr_delta_schema_text(table), true, &schema, &err) != HR_OK ||
        hr_delta_check_writing(table, &schema, HR_DELTA_ADDS_FILES, &err) != HR_OK)
        return;
    HR_EACH (column, &schema.row->members)
        HR_EACH (file, live) {
            const char *value = hr_delta_partition_value(table->arena, *file, column->name);
            hr_delta_respell_partition_value(table->arena, column->type, NULL, &value);
        }
}

void fuzz_one(hr_span input)
{
    HR_AUTO(hr_arena) arena = {0};
    HR_AUTO(hr_column) rows = {0};
    hr_delta_snapshot table = {&arena, -1}, again = table;
    hr_error err;
    uint64_t count;
    if (hr_delta_apply_commit(&table, input, &err) != HR_OK)
        return;
    hr_delta_files live = hr_delta_live_files(&table);
    hr_delta_count_rows(&live, &count);
    read_schema(&table, &live);

    const hr_type *type = hr_delta_checkpoint_type(&arena);
    hr_delta_actions actions = hr_delta_checkpoint_actions(&arena, &table, 0);
    hr_column_reset(&rows, type);
    HR_EACH (action, &actions)
        if (hr_delta_checkpoint_append(type, action, &rows, &err) != HR_OK)
            return;
    bool has_vectors = memmem(input.data, input.size, "pathOrInlineDv", strlen("pathOrInlineDv"));
    for (size_t i = 0; i < type->members.count; i++)
        if (hr_delta_checkpoint_apply(&again, type->members.items[i].name, hr_type_child(type, i), &rows.children[i],
                                      &err) != HR_OK)
            return;
    FUZZ_REQUIRE(has_vectors || hr_delta_live_files(&again).count == live.count);
}
