/* What a databend:// URL says. */
#pragma once

#include "connectors/connector.h"
#include "connectors/http.h"

typedef enum hr_bend_presigning { HR_PRESIGN_IF_POSSIBLE, HR_PRESIGN_ALWAYS, HR_PRESIGN_NEVER } hr_bend_presigning;

/* Constant once its server has answered, so workers share it. */
typedef struct hr_bend_address {
    hr_endpoint endpoint;
    hr_http_server server;
    const char *database, *place;
    const char *warehouse; /* may be NULL */
    hr_texts headers;      /* of every request */
    hr_texts settings;     /* the names of the user's own */
    const char *session;   /* the JSON that each session starts from */
    hr_bend_presigning presigning;
} hr_bend_address;

hr_status hr_bend_read_address(const hr_endpoint *endpoint, hr_bend_address *address, hr_error *err) HR_MUST_CHECK;
