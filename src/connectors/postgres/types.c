#include "connectors/postgres/types.h"

#include <float.h>

#include "core/calendar.h"

enum {
    BOOL = 16,
    BYTEA = 17,
    NAME = 19,
    INT8 = 20,
    INT2 = 21,
    INT2VECTOR = 22,
    INT4 = 23,
    TEXT = 25,
    OID = 26,
    OIDVECTOR = 30,
    JSON = 114,
    CIDR = 650,
    FLOAT4 = 700,
    FLOAT8 = 701,
    UNKNOWN = 705,
    MONEY = 790,
    INET = 869,
    BPCHAR = 1042,
    VARCHAR = 1043,
    DATE = 1082,
    TIME = 1083,
    TIMESTAMP = 1114,
    TIMESTAMPTZ = 1184,
    INTERVAL = 1186,
    TIMETZ = 1266,
    NUMERIC = 1700,
    UUID = 2950,
    TSQUERY = 3615,
    JSONB = 3802,
    FIRST_USER_OID = 10000,
    MODIFIER_HEADER = 4,
};

static hr_type *numeric_type(hr_arena *arena, int modifier)
{
    int precision = modifier < 0 ? 0 : (modifier - MODIFIER_HEADER) >> 16;
    /* Eleven bits with a sign: the scale may be negative, or above the precision. */
    int scale = modifier < 0 ? 0 : (((modifier - MODIFIER_HEADER) & 0x7FF) ^ 0x400) - 0x400;
    bool counted = precision && precision <= HR_NARROW_DIGITS && scale >= 0 && scale <= precision;
    hr_type *type = counted ? hr_type_decimal(arena, precision, scale) : hr_type_new(arena, HR_NUMBER);
    type->precision = precision;
    type->scale = scale;
    type->has_specials = true;
    return type;
}

static hr_type *temporal_type(hr_arena *arena, Oid oid, int modifier)
{
    int scale = modifier < 0 ? HR_PG_TIME_SCALE : modifier;
    hr_int128 day = HR_SECONDS_A_DAY * hr_power_of_ten(scale),
              first = hr_days_from_date((hr_civil_date){-4713, 11, 24});
    if (oid == TIME)
        return hr_type_temporal(arena, HR_TIME, 8, scale, 0, day);
    hr_type *type =
        oid == DATE ? hr_type_temporal(arena, HR_DATE, 4, 0, first, hr_days_from_date((hr_civil_date){5874897, 12, 31}))
                    : hr_type_temporal(arena, HR_TIMESTAMP, 8, scale, first * day,
                                       (HR_PG_TOO_LATE - 1) / hr_power_of_ten(HR_PG_TIME_SCALE - scale));
    type->has_specials = true;
    type->zoned = oid == TIMESTAMPTZ;
    return type;
}

/* The modifier has the digits of a second in its low half, and the fields that are kept in its high half. */
static hr_type *interval_type(hr_arena *arena, int modifier)
{
    enum { ALL_FIELDS = 0x7FFF };
    hr_type *type = hr_type_new(arena, HR_INTERVAL);
    int digits = modifier & 0xFFFF;
    if (modifier >> 16 == ALL_FIELDS && digits <= HR_PG_TIME_SCALE)
        type->interval_tick = (int64_t)hr_power_of_ten(HR_PG_TIME_SCALE - digits);
    return type;
}

static hr_type *text_type(hr_arena *arena, Oid oid, int modifier)
{
    hr_type *type = hr_type_clean_text(arena);
    type->length = modifier < MODIFIER_HEADER ? 0 : (size_t)(modifier - MODIFIER_HEADER);
    type->padded = oid == BPCHAR && type->length;
    if (oid == JSON || oid == JSONB) {
        type->kind = HR_JSON;
        type->json_storage = oid == JSONB ? HR_JSON_AS_TREE : HR_JSON_AS_TEXT;
    }
    return type;
}

static const hr_type *built_in_type(hr_arena *arena, Oid oid, int modifier)
{
    switch (oid) {
    case BOOL:
        return hr_type_new(arena, HR_BOOL);
    case INT2:
    case INT4:
    case INT8:
    case OID:
        return hr_type_integer(arena, oid == INT2 ? 2 : oid == INT8 ? 8 : 4, oid == OID);
    case FLOAT4:
    case FLOAT8:
        return hr_type_float(arena, oid == FLOAT4 ? FLT_MANT_DIG : DBL_MANT_DIG);
    case NUMERIC:
        return numeric_type(arena, modifier);
    case TEXT:
    case VARCHAR:
    case BPCHAR:
    case NAME:
    case UNKNOWN:
    case JSON:
    case JSONB:
        return text_type(arena, oid, modifier);
    case BYTEA:
        return hr_type_new(arena, HR_BINARY);
    case UUID:
        return hr_type_new(arena, HR_UUID);
    case DATE:
    case TIME:
    case TIMESTAMP:
    case TIMESTAMPTZ:
        return temporal_type(arena, oid, modifier);
    case INTERVAL:
        return interval_type(arena, modifier);
    case INET:
    case CIDR: {
        hr_type *type = hr_type_new(arena, HR_INET);
        type->is_network = oid == CIDR;
        return type;
    }
    default:
        return NULL;
    }
}

static hr_status resolve_enum(hr_pg *pg, hr_pg_type *type, hr_error *err)
{
    hr_texts labels = {0};
    HR_TRY(hr_pg_query_column(
        pg, hr_format(pg->arena, "SELECT enumlabel FROM pg_enum WHERE enumtypid = %u ORDER BY enumlabel", type->oid),
        &labels, err));
    hr_type *core = hr_type_clean_text(pg->arena);
    HR_EACH (label, &labels)
        HR_PUSH(pg->arena, &core->labels)->text = hr_span_of(*label);
    hr_type_sort_labels(core);
    type->core = core;
    type->signature = hr_format(pg->arena, "enum(%s)", hr_sql_names(pg->arena, &hr_pg_dialect, &labels));
    return HR_OK;
}

/* It counts the smallest coins in 64 bits. Which those are depends on lc_monetary, which the server applies in a cast.
 */
static hr_status resolve_money(hr_pg *pg, hr_pg_type *type, hr_error *err)
{
    const char *const *scale;
    HR_TRY(hr_pg_query_row(pg, "SELECT length(split_part('0'::money::numeric::text, '.', 2))", &scale, err));
    hr_type *core = hr_type_decimal(pg->arena, 19, (int)hr_cell_integer(scale[0]));
    core->min = INT64_MIN;
    core->max = INT64_MAX;
    type->core = core;
    type->as_numeric = true;
    return HR_OK;
}

static hr_status resolve_array(hr_pg_catalog *catalog, hr_pg_type *type, hr_error *err)
{
    hr_arena *arena = catalog->pg.arena;
    const hr_pg_type *element;
    HR_TRY(hr_pg_find_type(catalog, type->element_oid, type->modifier, &element, err));
    if (element->core && element->core->kind != HR_LIST && !element->as_numeric) {
        hr_type *core = hr_type_list(arena, hr_type_with_nulls(arena, element->core, !element->not_null));
        core->is_matrix = true;
        type->core = core;
    }
    /* An array carries its element's OID, so one over a domain is not one over the domain's base. */
    bool user_element = element->oid >= FIRST_USER_OID;
    type->signature = hr_format(arena, "%s%s[]", user_element ? "user " : "", element->signature);
    type->has_binary_form = element->has_binary_form;
    type->embeds_user_oids = user_element || element->embeds_user_oids;
    type->rounds_input = element->rounds_input;
    type->rounds_within = element->rounds_within || element->as_numeric;
    return HR_OK;
}

/* A composite's fields, or a range's subtype: `sql` gives the OID and the modifier of each part. */
static hr_status resolve_parts(hr_pg_catalog *catalog, hr_pg_type *type, const char *kind, const char *sql,
                               hr_error *err)
{
    hr_rows rows;
    hr_texts signatures = {0};
    HR_TRY(hr_pg_query(&catalog->pg, sql, &rows, err));
    HR_EACH_ROW (row, &rows) {
        const hr_pg_type *part;
        HR_TRY(hr_pg_find_type(catalog, (Oid)hr_cell_count(row[0]), (int)hr_cell_integer(row[1]), &part, err));
        hr_texts_add(catalog->pg.arena, &signatures, "%s%s", part->oid >= FIRST_USER_OID ? "user " : "",
                     part->signature);
        type->has_binary_form &= part->has_binary_form;
        type->rounds_within |= part->rounds_input || part->rounds_within || part->as_numeric;
        type->embeds_user_oids |= part->oid >= FIRST_USER_OID || part->embeds_user_oids;
    }
    type->signature = hr_format(catalog->pg.arena, "%s(%s)", kind, hr_join(catalog->pg.arena, &signatures, ", "));
    return HR_OK;
}

static hr_status resolve_type(hr_pg_catalog *catalog, hr_pg_type *type, hr_error *err)
{
    enum { DECLARED, UNMODIFIED, TYPE_NAME, KIND, BASE, BASE_MODIFIER, NOT_NULL, ELEMENT, HAS_BINARY_FORM, RELATION };
    hr_pg *pg = &catalog->pg;
    hr_arena *arena = pg->arena;
    const char *const *row;
    /* The binary form of a reg* type is an OID, which means nothing in another database. */
    HR_TRY(hr_pg_query_row(
        pg,
        hr_format(arena,
                  "SELECT format_type(oid, %d), format_type(oid, -1), typname, typtype, typbasetype, typtypmod, "
                  "typnotnull, CASE WHEN typinput = 'array_in'::regproc THEN typelem ELSE 0 END, "
                  "typsend <> 0 AND typreceive <> 0 AND NOT (oid < %d AND typname LIKE 'reg%%'), typrelid "
                  "FROM pg_type WHERE oid = %u",
                  type->modifier, FIRST_USER_OID, type->oid),
        &row, err));
    if (*row[KIND] == 'd') {
        const hr_pg_type *base;
        HR_TRY(hr_pg_find_type(catalog, (Oid)hr_cell_count(row[BASE]), (int)hr_cell_integer(row[BASE_MODIFIER]), &base,
                               err));
        hr_pg_type domain = *base;
        domain.oid = type->oid;
        domain.modifier = type->modifier;
        domain.declared = row[DECLARED];
        domain.not_null |= hr_cell_true(row[NOT_NULL]);
        *type = domain;
        return HR_OK;
    }
    type->declared = row[DECLARED];
    type->unmodified = row[UNMODIFIED];
    type->signature = hr_format(arena, "%s(%d)", row[TYPE_NAME], type->modifier);
    type->is_pseudo = *row[KIND] == 'p' || type->oid == UNKNOWN;
    /* Of these, the server cannot read back its own binary form of an empty value. */
    bool reads_back = type->oid != TSQUERY && type->oid != INT2VECTOR && type->oid != OIDVECTOR;
    type->has_binary_form = hr_cell_true(row[HAS_BINARY_FORM]) && !type->is_pseudo && reads_back;
    type->element_oid = (Oid)hr_cell_count(row[ELEMENT]);
    if (type->element_oid)
        return resolve_array(catalog, type, err);
    switch (*row[KIND]) {
    case 'e':
        return resolve_enum(pg, type, err);
    case 'c':
        return resolve_parts(
            catalog, type, "record",
            hr_format(arena,
                      "SELECT atttypid, atttypmod FROM pg_attribute WHERE attrelid = %s AND attnum > 0 "
                      "AND NOT attisdropped ORDER BY attnum",
                      row[RELATION]),
            err);
    case 'r':
    case 'm':
        return resolve_parts(catalog, type, *row[KIND] == 'r' ? "range" : "multirange",
                             hr_format(arena, "SELECT rngsubtype, -1 FROM pg_range WHERE %s = %u",
                                       *row[KIND] == 'r' ? "rngtypid" : "rngmultitypid", type->oid),
                             err);
    default:
        if (type->oid == MONEY)
            return resolve_money(pg, type, err);
        type->core = built_in_type(arena, type->oid, type->modifier);
        type->rounds_input =
            type->modifier >= 0 && (type->oid == NUMERIC || (type->oid >= TIME && type->oid <= TIMETZ));
        return HR_OK;
    }
}

hr_status hr_pg_find_type(hr_pg_catalog *catalog, Oid oid, int modifier, const hr_pg_type **found, hr_error *err)
{
    HR_EACH (known, &catalog->types)
        if ((*known)->oid == oid && (*known)->modifier == modifier) {
            *found = *known;
            return HR_OK;
        }
    hr_pg_type *type = HR_NEW(catalog->pg.arena, hr_pg_type, 1);
    *type = (hr_pg_type){.oid = oid, .modifier = modifier};
    HR_TRY(resolve_type(catalog, type, err));
    *found = *HR_PUSH(catalog->pg.arena, &catalog->types) = type;
    return HR_OK;
}

hr_status hr_pg_find_declared(hr_pg_catalog *catalog, const char *declared, const hr_pg_type **type, hr_error *err)
{
    HR_EACH (known, &catalog->types)
        if (hr_text_equal((*known)->declared, declared)) {
            *type = *known;
            return HR_OK;
        }
    hr_pg *pg = &catalog->pg;
    hr_rows rows;
    *type = NULL;
    /* to_regtype fails for anything but a type's name, so the text can then stand in a statement. */
    HR_TRY(hr_pg_query(pg,
                       hr_format(pg->arena, "SELECT oid, typtype = 'd' FROM pg_type WHERE oid = to_regtype(%s)",
                                 hr_pg_literal(pg, declared)),
                       &rows, err));
    if (!rows.count)
        return HR_OK;
    HR_AUTO(PGresult) *description = NULL;
    HR_TRY(hr_pg_begin(pg, "READ ONLY", NULL, err));
    HR_TRY(hr_pg_describe_statement(pg, hr_format(pg->arena, "SELECT NULL::%s", declared), &description, err));
    HR_TRY(hr_pg_query(pg, "COMMIT", NULL, err));
    const char *const *row = hr_row(&rows, 0);
    return hr_pg_find_type(catalog, (Oid)hr_cell_count(row[0]), hr_cell_true(row[1]) ? -1 : PQfmod(description, 0),
                           type, err);
}

hr_field hr_pg_make_field(hr_pg *pg, const char *name, const hr_pg_type *type, bool nullable, int dimensions)
{
    const hr_type *core = type->core ? type->core : hr_type_clean_text(pg->arena);
    if (core->is_matrix && dimensions > 1)
        core = hr_type_with_depth(pg->arena, core, HR_MIN(dimensions, HR_PG_MAX_DIMENSIONS));
    /* User types have other OIDs in each database. Before 14, a server refuses a value that carries the wrong ones. */
    bool portable = type->has_binary_form && (!type->embeds_user_oids || pg->version >= HR_PG_14);
    return (hr_field){
        .name = name,
        .declared = type->declared,
        .type = hr_type_with_nulls(pg->arena, core, nullable && !type->not_null),
        .form = type->core ? HR_FORM_TYPED : HR_FORM_TEXT,
        .signature = portable ? type->signature : NULL,
        .speaks_text = core->kind == HR_LIST || core->kind == HR_INTERVAL,
        .detail = type,
    };
}

static const char *declare_number(hr_arena *arena, const hr_type *type)
{
    static const char *const integers[] = {[2] = "smallint", [4] = "integer", [8] = "bigint"};
    size_t width = HR_MAX(type->width * (type->is_unsigned ? 2 : 1), 2);
    if (type->kind == HR_INTEGER && width <= 8)
        return integers[width];
    if (type->kind == HR_INTEGER)
        return type->width == 8 ? "numeric(20,0)" : type->width == 16 ? "numeric(39,0)" : "numeric(78,0)";
    bool declarable = type->precision && type->scale >= 0 && type->scale <= type->precision;
    return declarable ? hr_format(arena, "numeric(%d,%d)", type->precision, type->scale) : "numeric";
}

const char *hr_pg_declare(hr_arena *arena, const hr_type *type)
{
    switch (type->kind) {
    case HR_BOOL:
        return "boolean";
    case HR_INTEGER:
    case HR_DECIMAL:
    case HR_NUMBER:
        return declare_number(arena, type);
    case HR_FLOAT:
        return type->width == sizeof(float) ? "real" : "double precision";
    case HR_DATE:
        return "date";
    case HR_TIME:
        return "time without time zone";
    case HR_TIMESTAMP:
        return type->zoned ? "timestamp with time zone" : "timestamp without time zone";
    case HR_INTERVAL:
        return "interval";
    case HR_UUID:
        return "uuid";
    case HR_INET:
        return "inet";
    case HR_BINARY:
    case HR_OPAQUE:
        return "bytea";
    case HR_TEXT:
        return "text";
    case HR_LIST:
        /* Arrays of arrays may be ragged, which PostgreSQL's cannot. */
        if (type->is_matrix || !hr_type_is_nested(hr_type_child(type, 0)))
            return hr_format(arena, "%s[]", hr_pg_declare(arena, hr_type_leaf(type)));
        return "jsonb";
    default:
        return "jsonb";
    }
}

const char *hr_pg_carrier(const hr_field *field)
{
    const hr_pg_type *type = field->detail;
    return field->form == HR_FORM_TEXT ? "text" : field->form == HR_FORM_TYPED && type->as_numeric ? "numeric" : NULL;
}

hr_pgcopy_layout hr_pg_layout(hr_arena *arena, const hr_fields *fields, bool whole_rows)
{
    hr_pgcopy_column *columns = HR_NEW(arena, hr_pgcopy_column, fields->count);
    for (size_t i = 0; i < fields->count; i++) {
        const hr_field *field = &fields->items[i];
        columns[i] = (hr_pgcopy_column){field->name, field->type, ((const hr_pg_type *)field->detail)->element_oid};
    }
    return (hr_pgcopy_layout){columns, fields->count, whole_rows};
}
