#include "connectors/text/text.h"

#include <stdlib.h>

hr_status hr_text_parameters(const hr_endpoint *endpoint, const char *const *known, hr_url *url, hr_error *err)
{
    const char *query = strchr(endpoint->url, '?');
    hr_texts names = {0};
    *url = (hr_url){0};
    hr_url_read_query(endpoint->arena, query ? query + 1 : NULL, url);
    for (; *known; known++)
        *HR_PUSH(endpoint->arena, &names) = *known;
    HR_EACH (name, &url->names)
        if (!hr_texts_contain(&names, *name))
            return hr_fail(err, HR_ERR_USAGE, "the %s has no parameter \"%s\"; it takes %s", endpoint->role, *name,
                           names.count ? hr_join(endpoint->arena, &names, ", ") : "none");
    return HR_OK;
}

const char *hr_text_parameter(const hr_url *url, const char *name, const char *otherwise)
{
    for (size_t i = url->names.count; i-- > 0;)
        if (hr_text_equal(url->names.items[i], name))
            return url->values.items[i];
    return otherwise;
}

hr_texts hr_text_parameter_list(hr_arena *arena, const hr_url *url, const char *name)
{
    hr_texts values = {0};
    for (size_t i = 0; i < url->names.count; i++)
        if (hr_text_equal(url->names.items[i], name))
            *HR_PUSH(arena, &values) = url->values.items[i];
    return values;
}

bool hr_text_switch(const hr_url *url, const char *name)
{
    return hr_texts_contain(&url->names, name);
}

hr_status hr_text_character(const hr_url *url, const char *name, uint8_t *character, hr_error *err)
{
    const char *value = hr_text_parameter(url, name, NULL);
    if (value && strlen(value) > 1)
        return hr_fail(err, HR_ERR_USAGE, "%s takes one ASCII character, not \"%s\"", name, value);
    *character = value ? (uint8_t)*value : *character;
    return HR_OK;
}

hr_status hr_text_count(const char *name, const char *value, size_t *count, hr_error *err)
{
    enum { MOST_DIGITS = 18 };
    if (value && (!*value || value[strspn(value, "0123456789")] || strlen(value) > MOST_DIGITS))
        return hr_fail(err, HR_ERR_USAGE, "%s takes a whole number, not \"%s\"", name, value);
    *count = value ? strtoul(value, NULL, 10) : *count;
    return HR_OK;
}

static bool takes_path(const char *address)
{
    hr_span kind = {(const uint8_t *)address, strcspn(address, "?")};
    return hr_span_is(kind, HR_PRINT_ADDRESS) || hr_span_is(kind, HR_DISCARD_ADDRESS) ||
           hr_span_is(kind, HR_TEXT_ADDRESS);
}

const hr_connector hr_text_connector = {
    .schemes = (const char *const[]){NULL},
    .name = "file of plain text",
    .takes_path = takes_path,
    .capabilities = HR_IS_ONE_TABLE | HR_KEEPS_ORDER,
    .source = &hr_text_source_ops,
    .sink = &hr_text_sink_ops,
};
