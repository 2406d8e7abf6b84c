#include "jobs/option_rules.h"

#include "core/base/text_map.h"
#include "jobs/options.h"
#include "sql/dialect.h"

#define COMPARISON_RULE "--compare-on, --compare-columns and --compare-by need --compare-with TABLE"

static hr_status check_combinations(const hr_request *request, const hr_table_options *table, hr_error *err)
{
    hr_mode mode = table->mode;
    bool looks_at_stage = table->stage || table->keep_stage || table->verify ||
                          hr_asks_for_check(table, HR_CHECK_SUM) || hr_asks_for_check(table, HR_CHECK_UNIQ) ||
                          hr_asks_for_check(table, HR_CHECK_SQL) || table->compare_by;
    const hr_option_rule rules[] = {
        {request->always_runs_statements && !request->statements, "--always-run-statements needs --statements"},
        {request->statements && request->last_table,
         "--statements needs a session of its own, so it does not go with other tables"},
        {!request->mirror && (request->take_over || request->mirrors_owners || request->mirrors_grants),
         "--take-over, --owners and --grants are for a mirror"},
        {request->mirror && (request->direct || request->statements),
         "a mirror reads tables and publishes them at once, so it does not go with --direct or --statements"},
        {request->follow && !request->cdc, "--follow needs --cdc"},
        {table->changes && !request->cdc, "--changes needs --cdc"},
        {table->changes && (request->mirror || table->by_position || table->into_columns),
         "--changes mark and append add columns, and keep rows that the source's constraints would refuse; use copy, "
         "with columns that match by name"},
        {table->query && table->tables.count, "give --table or --query, not both"},
        {request->statements && !table->query, "--statements needs --query, which holds them"},
        {table->by_position && (table->add_columns || table->meta),
         "--by-position fills the target's own columns, so it does not go with --add-columns or --meta"},
        {mode == HR_MODE_REPLACE_KEYS && !table->key, "--mode replace-keys needs --key, the columns to replace by"},
        {mode != HR_MODE_SYNC && (mode == HR_MODE_REPLACE_WHERE) != (table->scope != NULL),
         "--mode replace-where and --scope go together: the scope is the condition on the rows that it replaces"},
        {(mode == HR_MODE_CUSTOM) != (table->publish_sql != NULL),
         "--mode custom and --publish-sql go together: the SQL moves the rows from {stage} to {target}"},
        {table->cursor && (mode == HR_MODE_REPLACE_PARTITIONS || mode == HR_MODE_REPLACE_WHERE || mode == HR_MODE_AUTO),
         "--cursor reads only new rows, and this mode would remove old ones; use append, upsert, replace-keys or "
         "custom"},
        {table->cursor && (request->direct || request->statements),
         "--cursor does not go with --direct or --statements"},
        {(table->lookback.seconds.given || table->since || table->recheck.given) && !table->cursor,
         "--lookback, --recheck and --since need --cursor"},
        {table->since && mode == HR_MODE_REPLACE, "--mode replace starts anew, so it does not go with --since"},
        {table->since && mode == HR_MODE_SYNC, "--mode sync compares all rows, so it does not go with --since"},
        {request->direct && mode > HR_MODE_REPLACE,
         "--direct can only append or replace; the other modes need a stage"},
        {request->keep_going && (request->direct || request->stage_only),
         "--keep-going chooses what is published, so it does not go with --direct or --stage-only"},
        {request->direct && request->run_id, "--direct has no publish, so it does not go with --run-id"},
        {request->run_id && !*request->run_id, "--run-id is empty; give each load a text of its own"},
        {table->reuse_stage && !table->stage, "--reuse-stage needs --stage, the name to use again"},
        {request->stage_only && (request->direct || table->cursor || request->run_id),
         "--stage-only publishes nothing, so it does not go with --direct, --cursor or --run-id"},
        {hr_text_equal(request->timezone, HR_SERVER_ZONE) && (table->cursor || table->transforms.count),
         "--cursor and --transform need one zone; give --timezone its name"},
        {request->direct && table->in_place, "--direct replaces by TRUNCATE, so it does not go with --in-place"},
        {request->direct && looks_at_stage,
         "--direct has no stage for --stage, --keep-stage, --verify, --compare-by or the checks uniq, sum and sql"},
        {table->stage && hr_text_starts(table->stage, HR_OWN_PREFIX),
         "--stage: names that start with " HR_OWN_PREFIX " are for tables that we may drop; choose another"},
        {request->max_rejects.given && !hr_rejects_destination(request),
         "--max-rejects needs --rejects FILE, so that no row is lost"},
        {request->max_reject_share.given && !hr_rejects_destination(request),
         "--max-reject-share needs --rejects FILE, so that no row is lost"},
        {request->rejects && request->log_rejects.given, "give --rejects or --log-rejects, not both"},
        {table->into_columns && (table->by_position || table->add_columns),
         "--into-columns names the target's own columns, so it does not go with --by-position or --add-columns"},
        {table->transforms.count && hr_compares_with_source(table),
         "--transform changes values, so --verify and --check sum cannot compare them with the "
         "source's"},
        {!table->compare_with && (table->compare_columns || table->compare_by), COMPARISON_RULE},
        {table->compare_with && strstr(table->compare_with, "://"),
         "--compare-with takes a table's name; give its database's URL with --compare-on"},
        {table->compare_with && !hr_asks_for_check(table, HR_CHECK_TOTAL) && !hr_asks_for_check(table, HR_CHECK_SUM),
         "--compare-with needs --check total or --check sum"},
    };
    return hr_option_rules_check(rules, HR_COUNT(rules), err);
}

static hr_status check_capture(const hr_request *request, const hr_table_options *table, hr_error *err)
{
    hr_mode mode = table->mode;
    const hr_option_rule rules[] = {
        {mode != HR_MODE_UNSET && mode != HR_MODE_REPLACE && mode != HR_MODE_SYNC,
         "--cdc keeps a table equal to its source; --mode only says how a full load begins, by replace or sync"},
        {table->query || table->where || table->scope,
         "the log has rows of whole tables, so --cdc does not go with --query, --where or --scope; --transform can "
         "leave rows out by drop_if"},
        {table->cursor || table->deleted_when,
         "--cdc finds changed and deleted rows in the log, so it needs no --cursor and no --deleted-when"},
        {request->direct || request->stage_only || table->stage || table->keep_stage,
         "--cdc publishes in rounds, so it does not go with --direct, --stage-only, --stage or --keep-stage"},
        {request->keep_going || request->tables_per_publish || request->isolation == HR_READ_COMMITTED,
         "--cdc keeps all tables at one commit, so it does not go with --keep-going, --tables-per-publish or "
         "--isolation read-committed"},
    };
    return hr_option_rules_check(rules, HR_COUNT(rules), err);
}

static hr_status check_command(const hr_request *request, const hr_table_options *table, hr_command command,
                               hr_error *err)
{
    const char *name = hr_command_name(command);
    const hr_option_group *group;
    for (size_t i = 0; (group = hr_option_group_at(i)); i++) {
        const char *values = hr_options_get(request, table, group), *defaults = group->defaults;
        for (const hr_option_spec *spec = group->options; spec < group->options + group->count; spec++)
            if (!(spec->public.commands & command) &&
                memcmp(values + spec->offset, defaults + spec->offset, spec->size) != 0)
                return hr_fail(err, HR_ERR_USAGE, "%s does not take %s; `headrace %s --help` lists its options", name,
                               spec->flag, name);
    }
    return HR_OK;
}

static hr_status check_groups(const hr_request *request, hr_option_context *context, hr_error *err)
{
    const hr_option_group *group;
    for (size_t i = 0; (group = hr_option_group_at(i)); i++) {
        context->source_is_owner = false;
        for (const hr_option_group *const *own = context->source->option_groups; own && *own; own++)
            context->source_is_owner |= *own == group;
        if (group->check)
            HR_TRY(group->check(hr_options_get(request, context->table, group), context, err));
    }
    return HR_OK;
}

static hr_status check_connectors(hr_run *run, const hr_table_options *table, hr_command command, hr_error *err)
{
    const hr_request *request = run->request;
    const hr_connector *connector;
    HR_TRY(hr_run_find_connector(run, HR_SOURCE_SIDE, &connector, err));
    hr_option_context context = {command,
                                 connector,
                                 .table = table,
                                 .isolation = request->isolation,
                                 .timezone = request->timezone,
                                 .direct = request->direct,
                                 .stage_only = request->stage_only,
                                 .has_masks = request->masks.count > 0,
                                 .keeps_going = request->keep_going};
    if (!request->target || hr_run_find_connector(run, HR_TARGET_SIDE, &context.target, &(hr_error){0}) != HR_OK)
        context.target = NULL;
    HR_TRY(check_groups(request, &context, err));
    bool is_one_table = (connector->capabilities & (HR_IS_ONE_TABLE | HR_NAMES_TABLES)) == HR_IS_ONE_TABLE;
    if (request->last_table && is_one_table)
        return hr_fail(err, HR_ERR_USAGE,
                       "a %s source is one table; for several files with options of their own, make their folder the "
                       "source, and name each with --table",
                       connector->name);
    if (request->last_table && !connector->dialect && !table->tables.count)
        return hr_fail(err, HR_ERR_USAGE, "say with --table which of the source's tables these options are for");
    if (table->as_text && !(connector->capabilities & HR_CAN_READ_TEXT))
        return hr_fail(err, HR_ERR_USAGE,
                       "--as-text does not apply to a %s source, which has no server to spell values", connector->name);
    if (request->isolation == HR_SERIALIZABLE && !(connector->capabilities & HR_CAN_ISOLATE))
        return hr_fail(err, HR_ERR_USAGE,
                       "--isolation serializable does not apply to a %s source, which has no transactions",
                       connector->name);
    if (connector->capabilities & HR_IS_ONE_TABLE &&
        ((is_one_table && table->tables.count) || table->query || table->where || table->split_by))
        return hr_fail(err, HR_ERR_USAGE,
                       "--table, --query, --where and --split-by do not apply to a %s, which is read whole; --into "
                       "names the target's table",
                       connector->name);
    if (table->cursor && connector->capabilities & HR_IS_ONE_TABLE &&
        (table->mode != HR_MODE_UPSERT || table->lookback.seconds.given || table->since || request->state_file))
        return hr_fail(
            err, HR_ERR_USAGE,
            "a %s is read whole, so it has no increments; there --cursor only says which row of a key wins in "
            "--mode upsert",
            connector->name);
    if (command == HR_INSPECT)
        return HR_OK;
    if (request->cdc && !connector->log)
        return hr_fail(err, HR_ERR_USAGE,
                       "a %s source has no log that --cdc could follow; --mode sync compares instead", connector->name);
    if (request->mirror && (!connector->dialect || connector->capabilities & HR_IS_ONE_TABLE))
        return hr_fail(err, HR_ERR_USAGE, "a mirror reads a database, and this is a %s source; use copy",
                       connector->name);
    if (!request->mirror && !table->query && !table->tables.count && !(connector->capabilities & HR_IS_ONE_TABLE) &&
        !connector->changes)
        return hr_fail(err, HR_ERR_USAGE,
                       "say what to read with --table or --query; `headrace inspect SOURCE` lists the tables");
    HR_TRY(hr_run_find_connector(run, HR_TARGET_SIDE, &connector, err));
    if (request->mirror && !connector->dialect)
        return hr_fail(err, HR_ERR_USAGE, "a mirror writes a database, and this is a %s target; use copy",
                       connector->name);
    if (request->cdc && !connector->dialect && !connector->sink->merges_rows)
        return hr_fail(
            err, HR_ERR_USAGE,
            "--cdc changes rows by their keys, which a %s target cannot; use a database or delta:", connector->name);
    if (table->query && !table->into && !(connector->capabilities & HR_IS_ONE_TABLE))
        return hr_fail(err, HR_ERR_USAGE, "a --query has no name of its own; name the target with --into");
    return HR_OK;
}

static hr_status check_table(hr_run *run, const hr_table_options *table, hr_command command, hr_error *err)
{
    HR_TRY(check_command(run->request, table, command, err));
    if (run->request->cdc)
        HR_TRY(check_capture(run->request, table, err));
    HR_TRY(check_combinations(run->request, table, err));
    return (unsigned)command & HR_ANY_SOURCE ? check_connectors(run, table, command, err) : HR_OK;
}

/* Says which of several tables a failure concerns. A name that is an address could hold a password. */
static hr_status blame(const hr_table_options *table, hr_error *err)
{
    const char *name = table->tables.count ? table->tables.items[0] : table->into;
    if (name && !strstr(name, "://"))
        return hr_error_prepend(err, "%.200s: ", name);
    return hr_error_prepend(err, "table %zu: ", table->number + 1);
}

static hr_status check_tables(hr_run *run, hr_command command, hr_error *err)
{
    const hr_request *request = run->request;
    hr_text_map stages = {0};
    bool any_compares = false;
    HR_EACH_TABLE_OPTIONS (table, request) {
        if (check_table(run, table, command, err) != HR_OK)
            return request->last_table ? blame(table, err) : err->status;
        if (table->stage && hr_text_map_add(&run->arena, &stages, hr_unquote(&run->arena, table->stage), table))
            return hr_fail(err, HR_ERR_USAGE, "--stage names one stage, so each table needs a name of its own");
        any_compares |= table->compare_with != NULL;
    }
    if (request->compare_on && !any_compares)
        return hr_fail(err, HR_ERR_USAGE, COMPARISON_RULE);
    return HR_OK;
}

/* A state command with the addresses and the options of a copy is about the tables of that copy. */
static hr_status check_state_of_job(const hr_request *request, hr_command command, hr_error *err)
{
    hr_request copy = *request;
    copy.abandons_log &= command != HR_RESET_STATE;
    copy.resets_job &= command != HR_RESET_STATE;
    const hr_option_rule rules[] = {
        {request->log_source != NULL, "--source goes with a target alone, and this job has its source"},
        {command == HR_RESET_STATE && !request->cdc,
         "state reset takes a target and no source, unless it is for a job with --cdc"},
    };
    HR_TRY(hr_option_rules_check(rules, HR_COUNT(rules), err));
    return hr_options_check(&copy, HR_PLAN, err);
}

hr_status hr_options_check(const hr_request *request, hr_command command, hr_error *err)
{
    const char *name = hr_command_name(command);
    if (!name)
        return hr_fail(err, HR_ERR_USAGE, "%d is not a command", command);
    if ((unsigned)command & HR_STATE_COMMANDS && request->target)
        return check_state_of_job(request, command, err);
    bool takes_two = (unsigned)command & HR_READING;
    if (!request->source && !takes_two)
        return hr_fail(err, HR_ERR_USAGE, "%s needs the address of a %s", name,
                       command == HR_INSPECT ? "source" : "target");
    if (!request->source || takes_two != (request->target != NULL))
        return hr_fail(err, HR_ERR_USAGE, "%s takes %s", name,
                       takes_two               ? "a source and a target"
                       : command == HR_INSPECT ? "a source and no target"
                                               : "a target and no source");
    hr_run run = {request};
    hr_status status = check_tables(&run, command, err);
    hr_arena_cleanup(&run.arena);
    return status;
}
