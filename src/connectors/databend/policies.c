#include "connectors/databend/policies.h"

enum { KIND, POLICY, MASKED_COLUMN, WIDTH };
enum { UNKNOWN_DATABASE = 1003, UNKNOWN_TABLE_OR_FUNCTION = 1025 };

/* policy_references() takes no quotes, and ends the database's name at the first dot. */
static hr_status find_policies(hr_databend_client *client, const hr_table *table, hr_rows *policies, hr_error *err)
{
    bool is_near = hr_text_equal(table->schema, client->address.database) && strchr(table->schema, '.');
    const char *name = is_near ? table->name : hr_format(client->arena, "%s.%s", table->schema, table->name);
    return hr_databend_query_wide(client,
                                  hr_format(client->arena,
                                            "SELECT lower(policy_kind), policy_name, ref_column_name FROM "
                                            "policy_references(ref_entity_name => %s, ref_entity_domain => 'TABLE')",
                                            hr_databend_literal(client, name)),
                                  WIDTH, policies, err);
}

/* A new table belongs to the session's role, and every user has the role public. */
static hr_status refuse_public_stage(hr_databend_client *client, const hr_table *target, hr_error *err)
{
    hr_rows is_public;
    if (!hr_text_equal(client->role, "public"))
        return HR_OK;
    HR_TRY(hr_databend_query(client,
                             hr_format(client->arena, "SELECT 1 FROM system.tables WHERE %s AND owner = 'public'",
                                       hr_databend_name_condition(client, target->schema, target->name)),
                             &is_public, err));
    return is_public.count ? HR_OK
                           : hr_fail(err, HR_ERR_USAGE,
                                     "the session's role is public, so every user could read the stage of %s; add "
                                     "role=NAME to the URL, give the user a DEFAULT_ROLE, or accept that with "
                                     "--visible-stage",
                                     target->label);
}

/* The target's policy cannot be put on the stage, since the publish would then read through it too. */
hr_status hr_databend_confirm_privacy(hr_databend_client *client, const hr_writing *writing, hr_error *err)
{
    hr_rows policies;
    if (writing->target.is_rebuilt) {
        HR_TRY(find_policies(client, &writing->target.table, &policies, err));
        if (policies.count)
            return hr_fail(err, HR_ERR_USAGE, "%s must be made anew, and would lose the %s %s; remove that first",
                           writing->target.table.label, policies.cells.items[KIND], policies.cells.items[POLICY]);
    }
    if (!(writing->target.exists || writing->target.is_rebuilt) || client->address.endpoint.allows_visible_stage)
        return HR_OK;
    HR_TRY(refuse_public_stage(client, &writing->target.table, err));
    if (find_policies(client, &writing->target.table, &policies, err) != HR_OK)
        return hr_error_append(err, "; to load %s without knowing its policies, give --visible-stage",
                               writing->target.table.label);
    return policies.count
               ? hr_fail(err, HR_ERR_USAGE,
                         "the %s %s of %s would not cover its stage, which a role with SELECT on the whole "
                         "database can read; accept that with --visible-stage",
                         policies.cells.items[KIND], policies.cells.items[POLICY], writing->target.table.label)
               : HR_OK;
}

/* A source may be older than that function, and a plan also names table functions and stages. */
static hr_status find_masks(hr_databend_client *client, const hr_table *table, const hr_reading *reading,
                            hr_rows *policies, hr_error *err)
{
    if (find_policies(client, table, policies, err) == HR_OK)
        return HR_OK;
    *policies = (hr_rows){0};
    if (client->session.error_code == UNKNOWN_TABLE_OR_FUNCTION || client->session.error_code == UNKNOWN_DATABASE)
        return HR_OK;
    return hr_error_append(err, "; to read %s without knowing its masks, give --allow-masked", reading->table->label);
}

/* The tables that a view or a query reads, as database.name. Its plan has a line for each, with the catalog in front.
 */
static hr_status find_scanned_tables(hr_databend_client *client, const hr_table *table, hr_texts *names, hr_error *err)
{
    static const char label[] = "── table: ";
    hr_rows plan;
    if (hr_databend_query_wide(client, hr_format(client->arena, "EXPLAIN SELECT * FROM %s", table->relation), 1, &plan,
                               err) != HR_OK)
        return hr_error_append(err, "; to read %s without knowing its masks, give --allow-masked", table->label);
    HR_EACH_ROW (line, &plan) {
        const char *found = strstr(line[0], label), *name = found ? strchr(found, '.') : NULL;
        if (name && strchr(name + 1, '.') && !hr_text_starts(name, ".system."))
            hr_texts_add_once(client->arena, names, name + 1);
    }
    return HR_OK;
}

/* A plan does not show which columns a result comes from, so any mask on its tables counts. */
static hr_status refuse_masks_behind(hr_databend_client *client, const hr_reading *reading, hr_error *err)
{
    hr_texts names = {0};
    HR_TRY(find_scanned_tables(client, reading->table, &names, err));
    HR_EACH (name, &names) {
        const char *own = client->address.database;
        size_t size = hr_text_starts(*name, hr_format(client->arena, "%s.", own)) ? strlen(own) : strcspn(*name, ".");
        hr_table table = {.schema = hr_arena_copy(client->arena, *name, size), .name = *name + size + 1};
        hr_rows policies;
        HR_TRY(find_masks(client, &table, reading, &policies, err));
        HR_EACH_ROW (row, &policies)
            if (row[MASKED_COLUMN] && strstr(row[KIND], "mask"))
                return hr_fail(err, HR_ERR_USAGE,
                               "%s may give made-up values, since it reads %s, whose column \"%s\" has the masking "
                               "policy %s; copy what the user sees with --allow-masked",
                               reading->table->label, *name, row[MASKED_COLUMN], row[POLICY]);
    }
    return HR_OK;
}

hr_status hr_databend_refuse_masked(hr_databend_client *client, const hr_reading *reading, hr_error *err)
{
    const hr_databend_table *detail = reading->table->detail;
    hr_rows policies;
    if (client->address.endpoint.allows_masked)
        return HR_OK;
    if (!detail || detail->is_view)
        return refuse_masks_behind(client, reading, err);
    HR_TRY(find_masks(client, reading->table, reading, &policies, err));
    HR_EACH_ROW (row, &policies)
        if (row[MASKED_COLUMN] && hr_fields_find(&reading->fields, row[MASKED_COLUMN]))
            return hr_fail(err, HR_ERR_USAGE,
                           "column \"%s\" may arrive as made-up values, since it has the masking policy %s; leave it "
                           "out with --columns, or copy what the user sees with --allow-masked",
                           row[MASKED_COLUMN], row[POLICY]);
    return HR_OK;
}
