/* A table's defaults, indexes and foreign keys. */
#include "connectors/postgres/source.h"

static hr_status find_indexes(hr_pg *pg, const hr_table *table, hr_design *design, hr_error *err)
{
    hr_rows rows;
    HR_TRY(hr_pg_query(
        pg,
        hr_format(pg->arena,
                  "SELECT relname, coalesce(attname::text, pg_get_indexdef(indexrelid, place + 1, true)), "
                  "indisunique AND indisvalid AND indpred IS NULL AND %s, indisprimary "
                  "FROM (SELECT *, generate_subscripts(indkey, 1) AS place FROM pg_index WHERE indrelid = %s) AS i "
                  "JOIN pg_class c ON c.oid = indexrelid "
                  "LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[place] "
                  "WHERE place < %s ORDER BY indisprimary DESC, relname, place",
                  table->key_is_unique ? "true" : "false", hr_pg_regclass(pg, table),
                  pg->version >= HR_PG_11 ? "indnkeyatts" : "indnatts"),
        &rows, err));
    hr_design_add_indexes(pg->arena, design, &rows);
    return HR_OK;
}

static hr_status find_foreign_keys(hr_pg *pg, const hr_table *table, hr_design *design, hr_error *err)
{
    /* A key that refers to a partitioned table is listed again for each of the partitions. */
    static const char not_for_a_partition[] =
        " AND NOT EXISTS (SELECT FROM pg_constraint whole WHERE whole.oid = f.conparentid "
        "AND whole.conrelid = f.conrelid)";
    hr_rows rows;
    HR_TRY(
        hr_pg_query(pg,
                    hr_format(pg->arena,
                              "SELECT conname, own.attname, nspname, relname, other.attname "
                              "FROM (SELECT *, generate_subscripts(conkey, 1) AS place FROM pg_constraint f "
                              "WHERE conrelid = %s AND contype = 'f'%s) AS k "
                              "JOIN pg_class c ON c.oid = confrelid JOIN pg_namespace n ON n.oid = relnamespace "
                              "JOIN pg_attribute own ON own.attrelid = conrelid AND own.attnum = conkey[place] "
                              "JOIN pg_attribute other ON other.attrelid = confrelid AND other.attnum = confkey[place] "
                              "ORDER BY conname, place",
                              hr_pg_regclass(pg, table), pg->version >= HR_PG_12 ? not_for_a_partition : ""),
                    &rows, err));
    hr_design_add_foreign_keys(pg->arena, design, &rows);
    return HR_OK;
}

hr_status hr_pg_find_design(void *handle, const hr_table *table, hr_design *design, hr_error *err)
{
    hr_pg *pg = &((hr_pg_source *)handle)->catalog.pg;
    HR_TRY(hr_pg_query_column(pg,
                              hr_format(pg->arena,
                                        "SELECT coalesce(pg_get_expr(adbin, adrelid), '') FROM pg_attribute "
                                        "LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum "
                                        "WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
                                        hr_pg_regclass(pg, table)),
                              &design->defaults, err));
    HR_TRY(find_indexes(pg, table, design, err));
    return find_foreign_keys(pg, table, design, err);
}
