#include <strings.h>

#include "connectors/airbyte/airbyte.h"
#include "connectors/arrow/arrow.h"
#include "connectors/clickhouse/clickhouse.h"
#include "connectors/databend/databend.h"
#include "connectors/falkordb/falkordb.h"
#include "connectors/file/file.h"
#include "connectors/generate/generate.h"
#include "connectors/mysql/mysql.h"
#include "connectors/postgres/postgres.h"
#include "connectors/shards/shards.h"
#include "connectors/sqlite/sqlite.h"
#include "connectors/sqlserver/sqlserver.h"
#include "io/misplaced_password.h"
#include "io/storage.h"

/* The last takes any path that the others leave. */
static const hr_connector *const connectors[] = {
    &hr_postgres_connector, &hr_clickhouse_connector, &hr_mysql_connector,   &hr_sqlserver_connector,
    &hr_databend_connector, &hr_falkordb_connector,   &hr_airbyte_connector, &hr_generate_connector,
    &hr_shards_connector,   &hr_delta_connector,      &hr_sqlite_connector,  &hr_arrow_connector,
    &hr_dataset_connector,  &hr_file_connector};

const hr_connector *hr_connector_at(size_t index)
{
    return index < HR_COUNT(connectors) ? connectors[index] : NULL;
}

/* An address that has lost its scheme would be opened or created as a file, under a name that holds the password. */
static bool takes_path(const hr_connector *connector, const char *address)
{
    if (hr_storage_of(address)->is_remote)
        return connector == (address[strlen(address) - 1] == '/' ? &hr_dataset_connector : &hr_file_connector);
    if (hr_is_text_address(address))
        return connector == &hr_file_connector;
    bool opens_file = connector == &hr_file_connector || connector == &hr_dataset_connector ||
                      connector == &hr_delta_connector || connector == &hr_sqlite_connector;
    return connector->takes_path && connector->takes_path(address) && !(opens_file && hr_names_password(address));
}

hr_status hr_connector_find(const hr_endpoint *endpoint, const hr_connector **connector, hr_error *err)
{
    const char *url = endpoint->url;
    if (!*url)
        return hr_fail(err, HR_ERR_USAGE, "the %s is empty; if it comes from a variable, set that", endpoint->role);
    size_t length = strspn(url, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+");
    /* An object's URL is a path, whose ending chooses the connector. */
    bool is_url = hr_text_starts(url + length, "://") && !hr_storage_of(url)->is_remote;
    const char *fault = is_url ? hr_url_misplaced_password(endpoint->arena, url + length + strlen("://")) : NULL;
    if (fault)
        return hr_fail(err, HR_ERR_USAGE, "the %s URL %s, or set %s", endpoint->role, fault,
                       endpoint->password_variable);
    if (!is_url && hr_is_file_set(endpoint)) {
        *connector = &hr_file_set_connector;
        return HR_OK;
    }
    hr_texts known = {0};
    for (size_t i = 0; i < HR_COUNT(connectors); i++) {
        *connector = connectors[i];
        if (!is_url && takes_path(connectors[i], url))
            return connectors[i]->sink || hr_text_equal(endpoint->role, "source")
                       ? HR_OK
                       : hr_fail(err, HR_ERR_USAGE, "%s can only be a source, not the %s", connectors[i]->name,
                                 endpoint->role);
        for (const char *const *scheme = connectors[i]->schemes; *scheme; scheme++) {
            if (is_url && *connector != &hr_file_connector && strlen(*scheme) == length &&
                strncasecmp(url, *scheme, length) == 0)
                return HR_OK;
            hr_texts_add(endpoint->arena, &known, "%s://", *scheme);
        }
    }
    const char *given = is_url ? hr_format(endpoint->arena, "%.*s://", (int)length, url) : "";
    if (hr_text_equal(given, "http://") || hr_text_equal(given, "https://"))
        return hr_fail(err, HR_ERR_USAGE,
                       "the %s starts with %s, which names no kind of database; write clickhouse:// (clickhouses:// "
                       "for TLS), databend:// or s3:// in its place, or download the file first",
                       endpoint->role, given);
    return hr_fail(err, HR_ERR_USAGE, "the %s must be a file's path, or a URL that starts with one of %s%s%s%s",
                   endpoint->role, hr_join(endpoint->arena, &known, ", "), is_url ? ", not " : "", given,
                   is_url ? hr_suggest(endpoint->arena, given, &known) : "");
}
