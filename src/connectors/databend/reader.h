/* The reader functions of hr_source_ops. The source is an hr_bend_client. */
#pragma once

#include "connectors/connector.h"

hr_status hr_bend_reader_open(void *source, size_t worker, const hr_context *context, void **handle, hr_error *err);
hr_status hr_bend_reader_start(void *handle, const hr_reading *reading, size_t slice, hr_error *err);
hr_status hr_bend_reader_read(void *handle, hr_batch *batch, hr_read_result *result, hr_error *err);
void hr_bend_reader_close(void *handle);
