/* What a mirror of another database can have here. */
#include <ctype.h>
#include <inttypes.h>
#include <openssl/evp.h>

#include "connector/ddl.h"
#include "connectors/sqlserver/dialect.h"
#include "connectors/sqlserver/sink.h"
#include "connectors/sqlserver/types.h"
#include "core/base/utf8.h"

static const char *literal(hr_arena *arena, const char *text)
{
    return hr_sql_literal(arena, &hr_ms_dialect, text);
}

static const char *comment(hr_arena *arena, const hr_table *table, const char *column, const char *text)
{
    return hr_format(arena, "EXEC sp_addextendedproperty N'MS_Description', %s, N'SCHEMA', %s, N'TABLE', %s%s%s", text,
                     literal(arena, table->schema), literal(arena, table->name), column ? ", N'COLUMN', " : "",
                     column ? literal(arena, column) : "");
}

/* Not an (n)varchar(max) or the like. */
static bool can_index(const hr_field *field)
{
    const hr_ms_column *column = hr_ms_column_of(field);
    return column->base->kind < HR_MS_TEXT || column->length;
}

static bool can_refer(const hr_field *child, const hr_field *parent)
{
    return hr_text_equal(child->declared, parent->declared);
}

static const char *reseed(hr_arena *arena, const char *name, const hr_column_design *column)
{
    return hr_format(arena, "IF ident_current(%s) < %s - 1 DBCC CHECKIDENT (%s, RESEED, %" PRId64 ") WITH NO_INFOMSGS",
                     name, column->next_number, name, hr_cell_integer(column->next_number) - 1);
}

/* A new identity starts at its number. Any moves past the loaded values by itself. */
static void count(hr_arena *arena, const hr_table *table, const hr_column_design *column, bool is_new,
                  hr_texts *statements)
{
    if (!is_new)
        *HR_PUSH(arena, statements) = reseed(arena, literal(arena, table->relation), column);
}

/* Its DBCC takes the N of a literal for a part of the name. */
static void count_on_babelfish(hr_arena *arena, const hr_table *table, const hr_column_design *column, bool is_new,
                               hr_texts *statements)
{
    if (!is_new)
        *HR_PUSH(arena, statements) = reseed(arena, hr_sql_quote(arena, "", '\'', false, table->relation), column);
}

static const char *find_attached(hr_arena *arena, const hr_table *table)
{
    const char *relation = literal(arena, table->relation);
    return hr_format(
        arena,
        "SELECT 'index', name COLLATE DATABASE_DEFAULT, NULL FROM sys.indexes WHERE object_id = object_id(%s) "
        "AND index_id > 0 AND is_primary_key = 0 UNION ALL SELECT CASE type WHEN 'TR' THEN 'trigger' "
        "ELSE 'constraint' END, name COLLATE DATABASE_DEFAULT, NULL FROM sys.objects "
        "WHERE parent_object_id = object_id(%s) AND type IN ('TR', 'C', 'F') UNION ALL SELECT 'permission for', "
        "user_name(grantee_principal_id) COLLATE DATABASE_DEFAULT, CASE WHEN minor_id = 0 AND state IN ('G', 'D') "
        "THEN state_desc COLLATE DATABASE_DEFAULT + ' ' + permission_name COLLATE DATABASE_DEFAULT + ' ON ' + %s "
        "+ ' TO ' + quotename(user_name(grantee_principal_id)) COLLATE DATABASE_DEFAULT END "
        "FROM sys.database_permissions WHERE class = 1 AND major_id = object_id(%s) "
        "UNION ALL SELECT 'mask of', name COLLATE DATABASE_DEFAULT, NULL FROM sys.columns "
        "WHERE object_id = object_id(%s) AND is_masked = 1",
        relation, relation, relation, relation, relation);
}

static const char *find_columns(hr_arena *arena, const hr_table *table)
{
    static const char query[] =
        "SELECT c.name, object_definition(c.default_object_id), CAST(p.value AS nvarchar(4000)) FROM (SELECT name, "
        "column_id, "
        "default_object_id FROM sys.columns WHERE object_id = object_id(%1$s) "
        "UNION ALL SELECT NULL, 0, 0) AS c LEFT JOIN sys.extended_properties AS p ON p.class = 1 "
        "AND p.major_id = object_id(%1$s) AND p.minor_id = c.column_id AND p.name = 'MS_Description'";
    return hr_format(arena, query, literal(arena, table->relation));
}

/* Empty where OpenSSL has no MD5, so that the name matches nothing. */
static const char *md5_of(hr_arena *arena, const char *text)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    HR_AUTO(hr_buffer) hex = {0};
    if (!EVP_Digest(text, strlen(text), digest, &size, EVP_md5(), NULL))
        return "";
    for (unsigned i = 0; i < size; i++)
        hr_buffer_printf(&hex, "%02x", digest[i]);
    return hr_text_from(arena, &hex);
}

/* Babelfish stores a name in lower case. One that is too long for PostgreSQL is cut, and ends in its hash. */
static const char *stored_name(hr_arena *arena, const char *name)
{
    enum { LONGEST = 63, KEPT = 31 };
    size_t size = strlen(name);
    char *lower = hr_arena_copy(arena, name, size);
    for (char *at = lower; *at; at++)
        if (isascii(*at))
            *at = (char)tolower((unsigned char)*at);
    if (size <= LONGEST)
        return lower;
    return hr_format(arena, "%.*s%s", (int)hr_utf8_prefix(lower, size, KEPT), lower, md5_of(arena, lower));
}

/* It also lengthens an index's name, which PostgreSQL needs to be unique in the schema. */
static const char *name_on_babelfish(hr_arena *arena, const hr_table *table, const char *name, bool is_index)
{
    name = stored_name(arena, name);
    if (!is_index)
        return name;
    return stored_name(arena, hr_format(arena, "%s%s%s", name, stored_name(arena, table->name), md5_of(arena, name)));
}

const hr_ddl *hr_ms_ddl(void *sink)
{
    hr_ms_sink *self = sink;
    static const hr_ddl ddl = {
        .is_transactional = true,
        .now = "sysdatetimeoffset()",
        .today = "sysdatetime()", /* a catalog would show a cast to date in a spelling of its own */
        .booleans_are_numbers = true,
        .comment = comment,
        .longest_name = 128,
        .keeps_own_collations = true,
        .can_index = can_index,
        .unique_nulls_collide = true,
        .can_refer = can_refer,
        /* The server refuses a cascade that could reach a table by two paths, as most schemas' do. */
        .lacks_key_actions = true,
        .renews_foreign_keys = true,
        .count = count,
        .counts_only_keys = true,
        .find_attached = find_attached,
        .find_columns = find_columns,
    };
    if (!self->database.is_babelfish)
        return &ddl;
    hr_ddl *babelfish = hr_arena_copy(self->ms.arena, &ddl, sizeof ddl);
    babelfish->count = count_on_babelfish;
    babelfish->listed_name = name_on_babelfish;
    return babelfish;
}
