#include "connectors/postgres/sink/facts.h"

#include "connectors/postgres/common/queue.h"
#include "connectors/postgres/common/sql_text.h"

/* A column of a query's result, and the member that it fills. */
typedef struct output {
    const char *sql; /* a template */
    size_t offset;
    enum { TEXT, FLAG, COUNT, INTEGER, OID, NAMES } kind;
} output;

#define KIND_OF(member)                                                                                                \
    _Generic(member, const char *: TEXT, bool: FLAG, uint64_t: COUNT, int: INTEGER, Oid: OID, hr_texts: NAMES)
#define OUTPUT(type, member, sql) {sql, offsetof(hr_pg_##type, member), KIND_OF((hr_pg_##type){0}.member)}

/* A query. Its rows fill the target itself, or with LIST an item each of one of its lists. */
typedef struct fact {
    const output *outputs; /* up to one with no SQL */
    const char *from;      /* a template */
    size_t list_offset, item_size;
    int since;
    enum { ALL, NOT_GREENPLUM, ONLY_GREENPLUM } servers;
    bool only_in_full;
} fact;

#define LIST(member) .list_offset = offsetof(hr_pg_target, member), .item_size = sizeof *(hr_pg_target){0}.member.items

/* A name that is always in quotes, as hr_pg_name gives it. An hr_texts is read from a list of those, with commas. */
#define QUOTED(name) "'\"' || replace(" name ", '\"', '\"\"') || '\"'"
#define QUOTED_COLUMN QUOTED("attname")
#define COLUMN_NAMES(table, numbers)                                                                                   \
    "(SELECT string_agg(" QUOTED_COLUMN ", ',' ORDER BY part) FROM unnest(" numbers ") "                               \
    "WITH ORDINALITY AS u(number, part), pg_attribute WHERE attrelid = " table " AND attnum = number)"

/* Written so that the server reads the catalog once, and not once for each table. */
#define HAS_FAMILY "c.oid IN (SELECT inhrelid FROM pg_inherits UNION ALL SELECT inhparent FROM pg_inherits)"

/* What a swap would lose, each with a condition on the table's pg_class row c. */
static const struct {
    int since;
    const char *what, *condition;
} obstacles[] = {
    {0, "its partitions or its inheritance", "relkind <> 'r' OR " HAS_FAMILY},
    {0, "its owner, who is another user", "NOT pg_has_role(relowner, 'USAGE')"},
    {0, "its owner, who may not create tables there", "NOT has_schema_privilege(relowner, relnamespace, 'CREATE')"},
    {0, "its foreign keys",
     "c.oid IN (SELECT unnest(ARRAY[conrelid, confrelid]) FROM pg_constraint WHERE contype = 'f')"},
    {0, "its constraints that are not validated",
     "c.oid IN (SELECT conrelid FROM pg_constraint WHERE NOT convalidated)"},
    {0, "its type or its extension",
     "reloftype <> 0 "
     "OR EXISTS (SELECT 1 FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')"},
    {0, "its replica identity", "relreplident <> 'd'"},
    {0, "its storage",
     "reltablespace <> 0 "
     "OR EXISTS (SELECT 1 FROM pg_class t WHERE t.oid = c.reltoastrelid AND t.reloptions IS NOT NULL)"},
    {0, "its columns' privileges or options",
     "EXISTS (SELECT 1 FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 "
     "AND (attacl IS NOT NULL OR attoptions IS NOT NULL OR attstattarget >= 0))"},
    {0, "privileges that others have granted", "EXISTS (SELECT 1 FROM aclexplode(relacl) WHERE grantor <> relowner)"},
    {0, "its security labels", "EXISTS (SELECT 1 FROM pg_seclabel WHERE classoid = c.tableoid AND objoid = c.oid)"},
    {0, "its indexes' settings or comments",
     "EXISTS (SELECT 1 FROM pg_index x JOIN pg_class i ON i.oid = indexrelid "
     "LEFT JOIN pg_constraint k ON conrelid = c.oid AND conindid = i.oid WHERE indrelid = c.oid AND (NOT indisvalid "
     "OR indisclustered OR i.reltablespace <> 0 OR k.oid IS NOT NULL AND i.reloptions IS NOT NULL "
     "OR EXISTS (SELECT 1 FROM pg_attribute WHERE attrelid = i.oid AND attstattarget >= 0) "
     "OR obj_description(i.oid, 'pg_class') IS NOT NULL OR obj_description(k.oid, 'pg_constraint') IS NOT NULL))"},
    {HR_PG_9_5, "its row security", "relrowsecurity OR relforcerowsecurity"},
    {HR_PG_10, "its publications",
     "(nspname, relname) IN (SELECT schemaname, tablename FROM pg_publication_tables) "
     "OR c.oid IN (SELECT srrelid FROM pg_subscription_rel)"},
    {HR_PG_10, "what hangs on its identity's sequence",
     "EXISTS (SELECT 1 FROM pg_depend d JOIN pg_class s ON s.oid = d.objid AND s.relkind = 'S' "
     "WHERE d.refclassid = c.tableoid AND d.refobjid = c.oid AND d.deptype = 'i' "
     "AND (s.relacl IS NOT NULL OR obj_description(s.oid, 'pg_class') IS NOT NULL OR EXISTS (SELECT 1 FROM pg_depend u "
     "WHERE u.refclassid = s.tableoid AND u.refobjid = s.oid AND u.deptype = 'n')))"},
    {HR_PG_10, "the privileges of its identity's sequence",
     "EXISTS (SELECT 1 FROM pg_attribute WHERE attrelid = c.oid AND attidentity <> '') "
     "AND EXISTS (SELECT 1 FROM pg_default_acl WHERE defaclobjtype = 'S' AND defaclnamespace IN (0, relnamespace))"},
    {HR_PG_12, "its access method",
     "relam <> (SELECT oid FROM pg_am WHERE amname = current_setting('default_table_access_method'))"},
};

/* For the rule r: it defines a view v on the table c that this user may define again. Reading a view's constants can
 * run its owner's code as this user, so that owner must be one who could as well put a trigger on the table. */
#define DEFINES_MOVABLE_VIEW                                                                                           \
    "v.oid = r.ev_class AND r.ev_type = '1' AND v.relkind = 'v' AND v.relpersistence = 'p' "                           \
    "AND pg_has_role(v.relowner, 'USAGE') AND pg_has_role(v.relowner, c.relowner, 'USAGE') "                           \
    "AND has_schema_privilege(v.relnamespace, 'CREATE') AND has_schema_privilege(v.relnamespace, 'USAGE') "            \
    "AND {if 12}true{else}false{end} "                                                                                 \
    "AND NOT EXISTS (SELECT 1 FROM pg_depend e WHERE e.classid = v.tableoid AND e.objid = v.oid AND e.deptype = 'e')"

#define OPTIONS(relation)                                                                                              \
    "coalesce((SELECT ' WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')' "             \
    "FROM pg_options_to_table(" relation ".reloptions)), '')"

/* Whatever else depends on the table or on its row type: other views, triggers, rules, policies, statistics, functions.
 */
static const char first_dependent[] =
    "least((SELECT min(pg_describe_object(classid, objid, 0)) FROM pg_depend WHERE refclassid = c.tableoid "
    "AND refobjid = c.oid AND deptype <> 'i' "
    "AND classid NOT IN (c.tableoid, 'pg_attrdef'::regclass, 'pg_constraint'::regclass) "
    "AND (classid <> 'pg_rewrite'::regclass OR NOT EXISTS (SELECT 1 FROM pg_rewrite r, pg_class v "
    "WHERE r.oid = objid AND " DEFINES_MOVABLE_VIEW " OFFSET 0))), "
    "(SELECT min(pg_describe_object(classid, objid, 0)) FROM pg_type t JOIN pg_depend ON refclassid = t.tableoid "
    "AND refobjid = ANY (ARRAY[t.oid, typarray]) WHERE t.oid = c.reltype AND deptype <> 'i'))";

static const char *obstacle_expression(hr_pg *pg)
{
    /* Greenplum fills a table from its stage on all segments at once, which leaves a swap little to gain. */
    if (pg->is_greenplum)
        return "'its distribution'::text";
    HR_AUTO(hr_buffer) sql = {0};
    hr_buffer_puts(&sql, "CASE");
    for (size_t i = 0; i < HR_COUNT(obstacles); i++)
        if (pg->version >= obstacles[i].since)
            hr_buffer_printf(&sql, " WHEN %s THEN %s", obstacles[i].condition, hr_pg_literal(pg, obstacles[i].what));
    hr_buffer_printf(&sql, " ELSE %s END", HR_PG_SQL(pg, first_dependent));
    return hr_text_from(pg->arena, &sql);
}

static const output table[] = {
    OUTPUT(target, oid, "c.oid"),
    OUTPUT(target, owner, "pg_get_userbyid(relowner)"),
    OUTPUT(target, comment,
           "(SELECT description FROM pg_description WHERE objoid = c.oid AND classoid = c.tableoid AND objsubid = 0)"),
    OUTPUT(target, row_type_comment, HR_PG_ROW_TYPE_COMMENT),
    OUTPUT(target, options, OPTIONS("c")),
    OUTPUT(target, checks,
           "coalesce((SELECT string_agg(conname || pg_get_constraintdef(k.oid), ', ' ORDER BY conname) "
           "FROM pg_constraint k WHERE relchecks > 0 AND conrelid = c.oid AND contype = 'c'), '')"),
    OUTPUT(target, is_unlogged, "relpersistence = 'u'"),
    OUTPUT(target, has_row_security, "{if 9.5}relrowsecurity{else}false{end}"),
    OUTPUT(target, has_default_acl, "relacl IS NULL"),
    OUTPUT(target, has_family, HAS_FAMILY),
    OUTPUT(target, has_rules, "c.oid IN (SELECT ev_class FROM pg_rewrite)"),
    OUTPUT(target, has_delete_rule, "c.oid IN (SELECT ev_class FROM pg_rewrite WHERE ev_type = '4')"),
    OUTPUT(target, user, "quote_ident(current_user)"),
    OUTPUT(target, may_select, "has_table_privilege(c.oid, 'SELECT')"),
    OUTPUT(target, may_insert, "has_any_column_privilege(c.oid, 'INSERT')"),
    OUTPUT(target, may_update, "has_any_column_privilege(c.oid, 'UPDATE')"),
    OUTPUT(target, may_delete, "has_table_privilege(c.oid, 'DELETE')"),
    OUTPUT(target, may_truncate, "has_table_privilege(c.oid, 'TRUNCATE')"),
    OUTPUT(target, may_lock, "has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE')"),
    OUTPUT(target, swap_obstacle, "{obstacle}"),
    {0},
};
static const char table_from[] = "{roots} JOIN pg_class c ON c.oid = root JOIN pg_namespace n ON n.oid = relnamespace";

/* From 7 on, append-optimized storage is an access method. In 6 it is among the options. */
static const output greenplum[] = {
    OUTPUT(target, greenplum.access_method,
           "{if 12}coalesce((SELECT ' USING ' || quote_ident(amname) FROM pg_am a WHERE a.oid = relam), '')"
           "{else}''::text{end}"),
    OUTPUT(target, greenplum.distribution, "coalesce(pg_get_table_distributedby(c.oid), '')"),
    OUTPUT(target, greenplum.is_partitioned, "{if 12}false{else}c.oid IN (SELECT parrelid FROM pg_partition){end}"),
    OUTPUT(target, greenplum.partition_key,
           "{if 12}NULL{else}(SELECT string_agg(" QUOTED_COLUMN ", ',') FROM pg_attribute WHERE attrelid = c.oid "
           "AND attnum IN (SELECT unnest(paratts::int2[]) FROM pg_partition WHERE parrelid = attrelid)){end}"),
    OUTPUT(target, greenplum.partitioned_root,
           "{if 12}NULL{else}(SELECT parrelid::regclass FROM pg_partition p JOIN pg_partition_rule ON paroid = p.oid "
           "WHERE parchildrelid = c.oid AND parchildrelid IN (SELECT inhparent FROM pg_inherits)){end}"),
    {0},
};

static const char column_definition[] =
    "concat_ws(' ', attname, atttypid, atttypmod, attnotnull, attcollation, attstorage, "
    "{if 14}attcompression, {end}pg_get_expr(adbin, adrelid), description)";
static const output columns[] = {
    OUTPUT(column, name, "attname"),
    OUTPUT(column, type, "atttypid"),
    OUTPUT(column, collation,
           "CASE WHEN attcollation NOT IN (0, 100) THEN (SELECT format(' COLLATE %I.%I', nspname, collname) "
           "FROM pg_collation k JOIN pg_namespace n ON n.oid = collnamespace WHERE k.oid = attcollation) END"),
    OUTPUT(column, modifier, "atttypmod"),
    OUTPUT(column, has_default, "atthasdef{if 12} AND attgenerated = ''{end}"),
    OUTPUT(column, is_always_identity, "{if 10}attidentity = 'a'{else}false{end}"),
    OUTPUT(column, definition, "{column_definition}"),
    {0},
};
static const char columns_from[] =
    "{roots} JOIN pg_attribute ON attrelid = root AND attnum > 0 AND NOT attisdropped "
    "LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum "
    "LEFT JOIN pg_description ON objoid = attrelid AND classoid = 'pg_class'::regclass AND objsubid = attnum "
    "ORDER BY ordinal, attnum";

/* A name may itself hold " USING ", so the names are cut off a definition by their length. */
static const output indexes[] = {
    OUTPUT(index, name, "name"),
    OUTPUT(index, constraint, "constraint_text"),
    OUTPUT(index, definition,
           "substr(rest, 1 + length(CASE WHEN strpos(rest, qualified || ' ') = 1 THEN qualified ELSE bare END))"),
    OUTPUT(index, adopter, "adopter"),
    OUTPUT(index, is_unique, "indisunique"),
    OUTPUT(index, unique_columns, "CASE WHEN is_proof THEN " COLUMN_NAMES("indrelid", "indkey::int2[]") " END"),
    {0},
};
static const char indexes_from[] =
    "(SELECT ordinal, i.relname AS name, pg_get_constraintdef(k.oid) AS constraint_text, indisunique, "
    "indrelid, indkey, format('%I.%I', nspname, c.relname) AS qualified, quote_ident(c.relname) AS bare, "
    "CASE WHEN indimmediate AND NOT indisexclusion THEN "
    "CASE contype WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' END END AS adopter, "
    "substr(pg_get_indexdef(i.oid), 1 + length(format('CREATE %sINDEX %I ON ', "
    "CASE WHEN indisunique THEN 'UNIQUE ' END, i.relname))) AS rest, "
    "indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL AS is_proof "
    "FROM {roots} JOIN pg_index ON indrelid = root JOIN pg_class i ON i.oid = indexrelid "
    "JOIN pg_class c ON c.oid = root JOIN pg_namespace n ON n.oid = c.relnamespace "
    "LEFT JOIN pg_constraint k ON conrelid = c.oid AND conindid = i.oid AND contype IN ('p', 'u', 'x') "
    "OFFSET 0) AS x ORDER BY ordinal, name";

static const output grants[] = {
    OUTPUT(grant, privileges, "string_agg(privilege_type, ', ')"),
    OUTPUT(grant, grantee, HR_PG_GRANTEE),
    OUTPUT(grant, is_grantable, "is_grantable"),
    {0},
};
static const char grants_from[] =
    "{roots} JOIN pg_class c ON c.oid = root, "
    "unnest(coalesce(relacl, acldefault('r', relowner))) WITH ORDINALITY AS acl(item, part), aclexplode(ARRAY[item]) "
    "GROUP BY ordinal, part, grantee, is_grantable ORDER BY ordinal, part, is_grantable";

static const output views[] = {
    OUTPUT(view, oid, "v.oid"),
    OUTPUT(view, relation, "format('%I.%I', nspname, v.relname)"),
    OUTPUT(view, owner, "pg_get_userbyid(v.relowner)"),
    OUTPUT(view, options, OPTIONS("v")),
    {0},
};
/* The newest first, since it may stand on an older one, and a reader then locks it first. */
static const char views_from[] =
    "(SELECT DISTINCT ordinal, root, objid FROM {roots} JOIN pg_depend ON refclassid = 'pg_class'::regclass "
    "AND refobjid = root AND classid = 'pg_rewrite'::regclass) AS rules JOIN pg_rewrite r ON r.oid = rules.objid "
    "JOIN pg_class c ON c.oid = root JOIN pg_class v ON " DEFINES_MOVABLE_VIEW " "
    "JOIN pg_namespace n ON n.oid = v.relnamespace ORDER BY ordinal, v.oid DESC";

/* Suspending the foreign keys would also leave a deferrable unique key unchecked, and wake the replica triggers. */
static const output tree[] = {
    OUTPUT(target, relations, "count(DISTINCT member) + count(indexrelid)"),
    OUTPUT(target, may_truncate_tree, "bool_and(has_table_privilege(member, 'TRUNCATE'))"),
    OUTPUT(target, may_suspend_keys,
           "{if greenplum}false{else}current_setting('is_superuser') = 'on' "
           "AND current_setting('session_replication_role') = 'origin' AND bool_and(indimmediate IS NOT FALSE "
           "AND member NOT IN (SELECT tgrelid FROM pg_trigger WHERE tgenabled = 'R')){end}"),
    {0},
};
static const char tree_from[] = "{trees} LEFT JOIN pg_index ON indrelid = member GROUP BY ordinal";

static const output sequences[] = {
    OUTPUT(sequence, column, "attname"),
    OUTPUT(sequence, relation, "format('%I.%I', nspname, relname)"),
    OUTPUT(sequence, name, "relname"),
    OUTPUT(sequence, is_owned, "is_owned"),
    OUTPUT(sequence, is_identity, "is_identity"),
    OUTPUT(sequence, may_select, "has_sequence_privilege(seq, 'SELECT')"),
    OUTPUT(sequence, may_update, "has_sequence_privilege(seq, 'UPDATE')"),
    OUTPUT(sequence, descends, "{if 10}seqincrement < 0{else}increment LIKE '-%'{end}"),
    OUTPUT(sequence, limit,
           "{if 10}CASE WHEN seqincrement < 0 THEN seqmin ELSE seqmax END{else}"
           "coalesce(CASE WHEN increment LIKE '-%' THEN minimum_value ELSE maximum_value END, "
           "'9223372036854775807'){end}"),
    OUTPUT(sequence, type, "{if 10}seqtypid::regtype{else}NULL{end}"),
    OUTPUT(sequence, settings,
           "{if 10}concat_ws(' ', seqtypid, seqstart, seqincrement, seqmin, seqmax, seqcache, seqcycle){else}''{end}"),
    OUTPUT(sequence, stuck_at,
           "{if 10}CASE WHEN NOT (has_sequence_privilege(seq, 'SELECT') AND has_sequence_privilege(seq, 'UPDATE')) "
           "AND has_sequence_privilege(seq, 'SELECT, USAGE') THEN pg_sequence_last_value(seq) END{else}NULL{end}"),
    {0},
};

/* Only a default that grows with its sequence says how far that has come: nextval with casts, constant factors and
 * offsets, or fixed text around it. */
#define GROWS(value)                                                                                                   \
    "regexp_replace(" value ", '''[^'']*''|::[a-z_. ]+|nextval|lpad|to_char|concat|[(), 0-9+*|]', '', 'g') = ''"
#define DEFAULT_GROWS GROWS("pg_get_expr(adbin, adrelid)")
#define DOMAIN_GROWS GROWS("typdefault")

#define CODE_GROWS GROWS("regexp_replace(lower(code), '[[:space:]]|pg_catalog[.]|coalesce[(]new[.][^,]*', '', 'g')")

/* What a trigger sets a column to: NEW.id := x, SELECT x INTO NEW.id, or SELECT INTO NEW.id x. */
#define NEW_COLUMN "new[.](\"[^\"]+\"|[[:alnum:]_]+)[[:space:]]*"
#define ASSIGNMENT                                                                                                     \
    "(?:" NEW_COLUMN ":?=([^;]*)|select([^;]*)into[[:space:]]+" NEW_COLUMN                                             \
    "|select[[:space:]]+into[[:space:]]+" NEW_COLUMN "([^;]*));"
#define BARE(name) "CASE WHEN " name " LIKE '\"%' THEN btrim(" name ", '\"') ELSE lower(" name ") END"
#define ASSIGNED_COLUMN BARE("coalesce(part[1], part[4], part[5])")
#define SEQUENCE_SCHEMA BARE("named[1]")
#define SEQUENCE_NAME BARE("named[2]")
#define OWN_SCHEMA "(SELECT relnamespace FROM pg_class WHERE oid = member)"

/* The server keeps no record of the sequences in a function's body, so these are found in its text. A column's `code`
 * is its default or what a trigger assigns to it, with a call of the user's function replaced by that one's result. */
static const char sequences_in_code[] =
    "SELECT (SELECT q.oid FROM pg_class q JOIN pg_namespace qn ON qn.oid = q.relnamespace "
    "WHERE q.relname = (" SEQUENCE_NAME ")::name AND q.relkind = 'S' AND coalesce(qn.nspname = " SEQUENCE_SCHEMA
    ", true) "
    "ORDER BY q.relnamespace = " OWN_SCHEMA " DESC, pg_table_is_visible(q.oid) DESC LIMIT 1), attnum, 'n' "
    "FROM (SELECT attnum, coalesce((SELECT replace(value, called[1], substring(replace("
    "{if 14}coalesce(pg_get_function_sqlbody(f.oid), prosrc){else}prosrc{end}, ' AS nextval', '') "
    "FROM '(?i)(?:return|select)([^;]*nextval[^;]*)')) "
    "FROM regexp_matches(value, '(([[:alnum:]_\"]+[.])?\"?([[:alnum:]_]+)\"?[(][^()]*[)])', 'g') AS calls (called) "
    "JOIN pg_proc f ON proname = ANY (ARRAY[called[3], lower(called[3])]::name[]) AND f.oid >= 16384 "
    "ORDER BY pronamespace = " OWN_SCHEMA " DESC LIMIT 1), CASE WHEN is_assigned THEN value END) AS code "
    "FROM (SELECT attnum, coalesce(pg_get_expr(adbin, adrelid), typdefault), false FROM pg_attribute "
    "JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum "
    "WHERE attrelid = member AND (atthasdef OR typdefault IS NOT NULL) "
    /* A trigger for each row, before an INSERT. */
    "UNION ALL SELECT attnum, regexp_replace(coalesce(part[2], part[3], part[6]), 'tg_argv[[]0]', "
    "quote_literal(split_part(encode(tgargs, 'escape'), chr(92), 1)), 'i'), true "
    "FROM pg_trigger JOIN pg_proc f ON f.oid = tgfoid, "
    "regexp_matches(regexp_replace(prosrc, '[[:space:]]then[[:space:]]', ';', 'gi'), '" ASSIGNMENT
    "', 'gi') AS parts (part), "
    "pg_attribute WHERE tgrelid = member AND tgtype & 7 = 7 AND tgenabled <> 'D' AND attrelid = member "
    "AND attname = " ASSIGNED_COLUMN ") AS given (attnum, value, is_assigned) OFFSET 0) AS codes, "
    "regexp_matches(code, 'nextval[[:space:](]+''(?:([^''.]+)[.])?([^'']+)''', 'i') AS names (named) "
    "WHERE " CODE_GROWS;

static const char sequences_from[] =
    "(SELECT ordinal, attname, seq, bool_or(member = root AND kind <> 'n') AS is_owned, "
    "bool_or(kind = 'i') AS is_identity FROM {families} CROSS JOIN LATERAL ("
    /* Owned by the column. */
    "SELECT objid, refobjsubid, deptype::text FROM pg_depend WHERE classid = 'pg_class'::regclass "
    "AND refclassid = classid AND refobjid = member "
    /* In the column's default. */
    "UNION ALL SELECT refobjid, adnum, 'n' FROM pg_attrdef d JOIN pg_depend ON classid = d.tableoid "
    "AND objid = d.oid AND refclassid = 'pg_class'::regclass WHERE adrelid = member AND " DEFAULT_GROWS " "
    /* In its domain's default. */
    "UNION ALL SELECT refobjid, attnum, 'n' FROM pg_attribute JOIN pg_type t ON t.oid = atttypid "
    "JOIN pg_depend ON classid = t.tableoid AND objid = t.oid AND refclassid = 'pg_class'::regclass "
    "WHERE attrelid = member AND attnum > 0 AND atttypid >= 10000 AND NOT atthasdef AND " DOMAIN_GROWS " "
    /* nextval('name'::text) looks its sequence up when it runs, so no dependency is on record. */
    "{if 9.6}UNION ALL SELECT to_regclass(substring(pg_get_expr(adbin, adrelid) FROM "
    "'nextval[(][(]''([^'']+)''::text[)]::regclass')), adnum, 'n' FROM pg_attrdef "
    "WHERE adrelid = member AND " DEFAULT_GROWS
    "{end} {if greenplum}{else}UNION ALL {sequences_in_code}{end} OFFSET 0) AS uses(seq, number, kind) "
    "JOIN pg_attribute ON attrelid = member AND attnum = number GROUP BY ordinal, attname, seq) AS fed "
    "JOIN pg_class s ON s.oid = seq AND relkind = 'S' JOIN pg_namespace n ON n.oid = relnamespace "
    "{if 10}JOIN pg_sequence ON seqrelid = seq{else}"
    "LEFT JOIN information_schema.sequences ON sequence_schema = nspname AND sequence_name = relname{end} "
    "ORDER BY 1, 2, 3";

static const output triggers[] = {
    OUTPUT(trigger, disable, "format('ALTER TABLE ONLY %I.%I DISABLE TRIGGER %I', nspname, relname, tgname)"),
    OUTPUT(trigger, enable,
           "format('ALTER TABLE ONLY %I.%I ENABLE %sTRIGGER %I', nspname, relname, "
           "CASE WHEN tgenabled = 'A' THEN 'ALWAYS ' END, tgname)"),
    OUTPUT(trigger, on_insert, "tgtype & 4 <> 0"),
    OUTPUT(trigger, on_update, "tgtype & 16 <> 0"),
    OUTPUT(trigger, on_delete, "tgtype & 8 <> 0"),
    OUTPUT(trigger, on_truncate, "tgtype & 32 <> 0"),
    OUTPUT(trigger, is_ours, "pg_has_role(relowner, 'USAGE')"),
    {0},
};
/* A partition's copy of its parent's trigger can be marked internal, like those that serve constraints. */
static const char triggers_from[] =
    "{trees} JOIN pg_trigger ON tgrelid = member JOIN pg_class c ON c.oid = tgrelid "
    "JOIN pg_namespace n ON n.oid = relnamespace "
    "WHERE tgenabled NOT IN ('D', 'R') AND (NOT tgisinternal OR tgconstraint = 0) ORDER BY 1, 2";

static const output foreign_keys[] = {
    OUTPUT(foreign_key, oid, "id"),
    OUTPUT(foreign_key, name, QUOTED("conname")),
    OUTPUT(foreign_key, definition, "pg_get_constraintdef(k.oid)"),
    OUTPUT(foreign_key, comment, "obj_description(k.oid, 'pg_constraint')"),
    OUTPUT(foreign_key, child, QUOTED("nspname") " || '.' || " QUOTED("relname")),
    OUTPUT(foreign_key, child_label, "conrelid::regclass"),
    OUTPUT(foreign_key, parent, "confrelid::regclass"),
    OUTPUT(foreign_key, columns, COLUMN_NAMES("conrelid", "conkey")),
    OUTPUT(foreign_key, key, COLUMN_NAMES("confrelid", "confkey")),
    OUTPUT(foreign_key, is_incoming, "is_incoming"),
    OUTPUT(foreign_key, is_outgoing, "is_outgoing"),
    OUTPUT(foreign_key, is_ours, "pg_has_role(relowner, 'USAGE')"),
    OUTPUT(foreign_key, is_valid, "convalidated"),
    OUTPUT(foreign_key, matches_full, "confmatchtype = 'f'"),
    OUTPUT(foreign_key, acts_on_delete, "confdeltype <> 'a'"),
    OUTPUT(foreign_key, acts_on_update, "confupdtype NOT IN ('a', 'r')"),
    {0},
};
/* A partition repeats its parent's keys, which stand for it. */
static const char foreign_keys_from[] =
    "(SELECT ordinal, id, bool_or(is_parent) AS is_incoming, bool_or(NOT is_parent) AS is_outgoing FROM {families} "
    "JOIN (SELECT oid, confrelid, true FROM pg_constraint WHERE contype = 'f' UNION ALL "
    "SELECT oid, conrelid, false FROM pg_constraint WHERE contype = 'f') AS ends (id, relation, is_parent) "
    "ON relation = member GROUP BY ordinal, id) AS keys "
    "JOIN pg_constraint k ON k.oid = id{if 11} AND conparentid = 0{end} "
    "JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace "
    "{if greenplum}WHERE NOT EXISTS (SELECT 1 FROM pg_inherits JOIN pg_constraint whole ON whole.conrelid = inhparent "
    "WHERE inhrelid = k.conrelid AND whole.confrelid = k.confrelid "
    "AND pg_get_constraintdef(whole.oid) = pg_get_constraintdef(k.oid)) {end}ORDER BY ordinal, id";

static const output parents[] = {OUTPUT(parent, oid, "confrelid"), OUTPUT(parent, is_deferrable, "condeferrable"), {0}};
static const char parents_from[] =
    "{roots} JOIN pg_constraint ON conrelid = root AND contype = 'f' AND confrelid <> conrelid";

/* A partition's TRUNCATE is lost where its root stands for it. */
static const output publications[] = {
    OUTPUT(target, is_published, "true"),
    OUTPUT(target, delete_is_lost, "bool_or(NOT pubdelete)"),
    OUTPUT(target, delete_is_refused,
           "bool_or(pubdelete AND relreplident <> 'f' AND NOT EXISTS (SELECT 1 FROM pg_index WHERE indrelid = c.oid "
           "AND (indisreplident OR indisprimary AND indimmediate AND relreplident = 'd')))"),
    OUTPUT(target, truncate_is_lost,
           "bool_or({if 11}NOT pubtruncate{else}true{end}{if 13} OR pubviaroot AND relkind = 'p'{end})"),
    {0},
};
static const char publications_from[] =
    "pg_publication JOIN pg_publication_tables USING (pubname) JOIN pg_namespace n ON nspname = schemaname "
    "JOIN pg_class c ON relnamespace = n.oid AND relname = tablename JOIN {families} ON member = c.oid "
    "GROUP BY ordinal";

static const fact facts[] = {
    {table, table_from},
    {greenplum, table_from, .servers = ONLY_GREENPLUM},
    {columns, columns_from, LIST(columns)},
    {indexes, indexes_from, LIST(indexes), .only_in_full = true},
    {grants, grants_from, LIST(grants), .servers = NOT_GREENPLUM, .only_in_full = true},
    {views, views_from, LIST(views), .since = HR_PG_12, .servers = NOT_GREENPLUM, .only_in_full = true},
    {tree, tree_from},
    {sequences, sequences_from, LIST(sequences)},
    {triggers, triggers_from, LIST(triggers)},
    {foreign_keys, foreign_keys_from, LIST(foreign_keys)},
    {parents, parents_from, LIST(parents), .servers = NOT_GREENPLUM},
    {publications, publications_from, .since = HR_PG_10},
};

static void read_cell(hr_arena *arena, const output *column, const char *cell, void *member)
{
    if (column->kind == TEXT) {
        *(const char **)member = cell;
    } else if (column->kind == FLAG) {
        *(bool *)member = hr_cell_true(cell);
    } else if (column->kind == COUNT) {
        *(uint64_t *)member = hr_cell_count(cell);
    } else if (column->kind == INTEGER) {
        *(int *)member = (int)hr_cell_integer(cell);
    } else if (column->kind == OID) {
        *(Oid *)member = (Oid)hr_cell_count(cell);
    } else if (cell) {
        hr_texts *names = member;
        *names = hr_split(arena, cell, ',');
        HR_EACH (name, names)
            *name = hr_unquote(arena, *name);
    }
}

/* HR_PUSH, for a list of any type. */
static char *push_item(hr_arena *arena, void *list, size_t item_size)
{
    HR_LIST(char) copy;
    memcpy(&copy, list, sizeof copy);
    copy.items = hr_arena_grow(arena, copy.items, copy.count++, item_size);
    memcpy(list, &copy, sizeof copy);
    return copy.items + (copy.count - 1) * item_size;
}

typedef struct question {
    hr_arena *arena;
    const fact *fact;
    hr_pg_target **targets;
} question;

static hr_status take_answer(void *user, const hr_rows *rows, hr_error *err)
{
    (void)err;
    const question *self = user;
    const fact *kind = self->fact;
    HR_EACH_ROW (row, rows) {
        char *target = (char *)self->targets[hr_cell_count(row[0])];
        char *item = kind->item_size ? push_item(self->arena, target + kind->list_offset, kind->item_size) : target;
        for (size_t i = 0; kind->outputs[i].sql; i++)
            read_cell(self->arena, &kind->outputs[i], row[1 + i], item + kind->outputs[i].offset);
    }
    return HR_OK;
}

void hr_pg_ask_for_facts(hr_pg *pg, const hr_pg_subjects *of, hr_pg_target **targets)
{
    const char *obstacle = of->in_full ? obstacle_expression(pg) : "'what was not examined'::text";
    const char *definition = of->in_full ? HR_PG_SQL(pg, column_definition) : "''::text";
    const char *in_code = HR_PG_SQL(pg, sequences_in_code);
    for (const fact *kind = facts; kind < facts + HR_COUNT(facts); kind++) {
        if (pg->version < kind->since || kind->servers == (pg->is_greenplum ? NOT_GREENPLUM : ONLY_GREENPLUM) ||
            (kind->only_in_full && !of->in_full))
            continue;
        hr_texts selected = {0};
        for (const output *column = kind->outputs; column->sql; column++)
            *HR_PUSH(pg->arena, &selected) = column->sql;
        const char *text =
            hr_format(pg->arena, "SELECT ordinal, %s FROM %s", hr_join(pg->arena, &selected, ", "), kind->from);
        const char *sql =
            HR_PG_SQL(pg, text, "roots", of->roots, "trees", of->trees, "families", of->families, "obstacle", obstacle,
                      "column_definition", definition, "sequences_in_code", in_code);
        question *asked = HR_NEW(pg->arena, question, 1);
        *asked = (question){pg->arena, kind, targets};
        hr_pg_enqueue(pg, (hr_pg_request){hr_pg_without_jit(pg, sql), .check = take_answer, .user = asked});
    }
}
