/* A table's defaults, indexes and foreign keys. */
#include "connectors/sqlite/database.h"

hr_status hr_sqlite_find_design(hr_sqlite *db, const hr_table *table, hr_design *design, hr_error *err)
{
    const char *name = hr_sqlite_literal(db, table->name), *schema = hr_sqlite_literal(db, table->schema);
    hr_rows rows;
    HR_EACH (field, &table->fields)
        *HR_PUSH(db->arena, &design->defaults) = field->detail ? field->detail : "";

    /* A key that is the row's number has no index. */
    hr_design_add_primary_key(db->arena, design, &table->key, true);
    HR_TRY(hr_sqlite_query(db,
                           hr_format(db->arena,
                                     "SELECT l.name, coalesce(i.name, '(expression)'), \"unique\" AND NOT partial, 0 "
                                     "FROM pragma_index_list(%s, %s) AS l, pragma_index_info(l.name, %s) AS i "
                                     "WHERE origin <> 'pk' ORDER BY l.name, seqno",
                                     name, schema, schema),
                           &rows, err));
    hr_design_add_indexes(db->arena, design, &rows);

    /* A key keeps its parent's name as it was written, in any case, and even if there is no such table. */
    HR_TRY(hr_sqlite_query(
        db,
        hr_format(db->arena,
                  "SELECT id, \"from\", %s, coalesce(t.name, \"table\"), \"to\" FROM pragma_foreign_key_list(%s, %s) "
                  "LEFT JOIN pragma_table_list AS t ON t.schema = %s AND t.name = \"table\" COLLATE NOCASE "
                  "ORDER BY id, seq",
                  schema, name, schema, schema),
        &rows, err));
    hr_design_add_foreign_keys(db->arena, design, &rows);
    return HR_OK;
}
