#include "core/calendar.h"

#include <cctz/civil_time.h>
#include <cctz/time_zone.h>

struct hr_zone {
    cctz::time_zone rules;
};

namespace
{
constexpr cctz::civil_day epoch(1970, 1, 1);
}

int64_t hr_days_from_date(hr_civil_date date)
{
    return cctz::civil_day(date.year, date.month, date.day) - epoch;
}

hr_civil_date hr_date_from_days(int64_t days)
{
    cctz::civil_day date = epoch + days;
    return {date.year(), date.month(), date.day()};
}

hr_zone *hr_zone_open(const char *name)
{
    cctz::time_zone rules;
    return cctz::load_time_zone(name, &rules) ? new hr_zone{rules} : nullptr;
}

void hr_zone_close(hr_zone *zone)
{
    delete zone;
}

int hr_zone_offset_at(const hr_zone *zone, int64_t utc_seconds)
{
    return zone->rules.lookup(cctz::time_point<cctz::seconds>(cctz::seconds(utc_seconds))).offset;
}

bool hr_zone_offset_of(const hr_zone *zone, int64_t local_seconds, int *offset)
{
    cctz::time_zone::civil_lookup found = zone->rules.lookup(cctz::civil_second(epoch) + local_seconds);
    *offset = static_cast<int>(local_seconds - found.pre.time_since_epoch().count());
    return found.kind == cctz::time_zone::civil_lookup::UNIQUE;
}
