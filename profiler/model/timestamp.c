#include "profiler/model/timestamp.h"

#include <ctype.h>
#include <inttypes.h>

#include "internal/clock.h"

#define SECONDS_PER_DAY 86400
#define MAX_DAYS_SEARCHED 4000
#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Reads the digits after a decimal sign, and returns where they end. */
static const char *take_fraction(const char *text, uint32_t *nanoseconds)
{
    *nanoseconds = 0;
    for (uint32_t place = NS_PER_SECOND / 10; isdigit((unsigned char)*text); text++, place /= 10)
        *nanoseconds += (uint32_t)(*text - '0') * place;
    return text;
}

/* An offset, a name, or both. Returns `text` if there is neither. */
static const char *take_zone(const char *text, struct time_zone *zone)
{
    const char *at = text + strspn(text, " ");
    struct tm parsed = {0};

    at += strncmp(at, "UTC", 3) == 0 && at[3] && strchr("+-", at[3]) ? 3 : 0;

    const char *end = strptime(at, "%z", &parsed);
    if (end) {
        *zone = (struct time_zone){.has_offset = true, .offset = (int32_t)parsed.tm_gmtoff};
        text = end;
        at = text + strspn(text, " ");
    }

    size_t length = strspn(at, CAPITALS);
    if (length < 3 || length >= ZONE_NAME_SIZE)
        return text;
    memcpy(zone->name, at, length);
    zone->has_offset |= strcmp(zone->name, "UTC") == 0 || strcmp(zone->name, "GMT") == 0;
    return at + length;
}

static uint64_t seconds_of_fact(const struct catalog *catalog, const char *key)
{
    uint32_t nanoseconds = 0;
    char *end;
    uint64_t seconds = strtoull(catalog_fact(catalog, key), &end, 10);

    if (*end == '.')
        take_fraction(end + 1, &nanoseconds);
    return seconds <= UINT32_MAX ? seconds * NS_PER_SECOND + nanoseconds : 0;
}

struct recording_clock recording_clock_of(const struct catalog *catalog)
{
    struct recording_clock clock = {
        .start = seconds_of_fact(catalog, "start_time"),
        .duration = catalog->duration,
        .run = strtoull(catalog_fact(catalog, "run"), NULL, 16),
        .run_time = seconds_of_fact(catalog, "run_time"),
    };
    struct tm utc = {0};

    clock.is_exact = clock.start != 0;
    if (!clock.is_exact && strptime(catalog_fact(catalog, "started"), "%Y-%m-%dT%H:%M:%SZ", &utc) &&
        timegm(&utc) > 0)
        clock.start = (uint64_t)timegm(&utc) * NS_PER_SECOND;
    take_zone(catalog_fact(catalog, "zone"), &clock.zone);
    return clock;
}

static bool uses_local_zone(const struct recording_clock *clock)
{
    return getenv("TZ") || !clock->zone.has_offset;
}

static struct tm fields_of(const struct recording_clock *clock, uint64_t moment)
{
    time_t seconds = (time_t)(moment / NS_PER_SECOND);
    struct tm fields = {0};

    if (uses_local_zone(clock)) {
        localtime_r(&seconds, &fields);
        return fields;
    }
    seconds = (time_t)(moment / NS_PER_SECOND + (uint64_t)(int64_t)clock->zone.offset);
    gmtime_r(&seconds, &fields);
    fields.tm_gmtoff = clock->zone.offset;
    fields.tm_zone = clock->zone.name;
    return fields;
}

struct figure describe_moment(const struct recording_clock *clock, uint64_t moment, int decimals)
{
    struct tm fields = fields_of(clock, moment);
    char day[24] = "", fraction[16], zone[8] = "";
    struct figure figure;

    strftime(day, sizeof(day), "%Y-%m-%d %H:%M:%S", &fields);
    strftime(zone, sizeof(zone), "%z", &fields);
    snprintf(fraction, sizeof(fraction), ".%09" PRIu64, moment % NS_PER_SECOND);
    snprintf(figure.text, sizeof(figure.text), "%s%.*s %s", day, decimals ? decimals + 1 : 0,
             fraction, zone);
    return figure;
}

/* A comma also separates FROM from TO. As Python and log4j write it, exactly 3 or 6 digits follow.
 */
static bool starts_a_fraction(const char *text)
{
    size_t digits = *text ? strspn(text + 1, DIGITS) : 0;

    if (*text == ',')
        return (digits == 3 || digits == 6) && text[digits + 1] != '.';
    return *text == '.' && digits;
}

/* Seconds since 1970 have an @ before them, or ten digits. */
static const char *parse_epoch(const char *text, struct timestamp *stamp)
{
    size_t digits = strspn(text + (*text == '@'), DIGITS);
    char *end;

    if (*text == '@' ? !digits || digits > 10 : digits != 10 || *text == '0')
        return NULL;

    time_t seconds = (time_t)strtoull(text + (*text == '@'), &end, 10);
    *stamp = (struct timestamp){.has_day = true, .has_year = true, .zone.has_offset = true};
    gmtime_r(&seconds, &stamp->fields);
    stamp->precision = *end == '.' ? 0 : NS_PER_SECOND;
    return *end == '.' ? take_fraction(end + 1, &stamp->nanoseconds) : end;
}

static const char *parse_clock(const char *text, struct timestamp *stamp)
{
    static const struct {
        const char *format;
        bool has_day, has_year;
    } layouts[] = {
        {"%Y-%m-%dT%H:%M", true, true},                                 /* ISO 8601 */
        {"%Y-%m-%d %H:%M", true, true}, {"%Y/%m/%d %H:%M", true, true}, /* Go, nginx's errors */
        {"%d/%b/%Y:%H:%M", true, true},                                 /* access logs */
        {"%d %b %Y %H:%M", true, true},                                 /* Redis */
        {"%b %d %H:%M", true, false},                                   /* syslog, journalctl */
        {"%H:%M", false, false},
    };

    for (size_t i = 0; i < ARRAY_COUNT(layouts); i++) {
        *stamp = (struct timestamp){.precision = 60 * NS_PER_SECOND,
                                    .has_day = layouts[i].has_day,
                                    .has_year = layouts[i].has_year};

        const char *end = strptime(text, layouts[i].format, &stamp->fields);
        if (!end)
            continue;
        if (*end != ':')
            return end;
        end = strptime(end, ":%S", &stamp->fields);
        stamp->precision = end && starts_a_fraction(end) ? 0 : NS_PER_SECOND;
        return stamp->precision ? end : take_fraction(end + 1, &stamp->nanoseconds);
    }
    *stamp = (struct timestamp){
        .precision = SECONDS_PER_DAY * NS_PER_SECOND, .has_day = true, .has_year = true};
    return strptime(text, "%Y-%m-%d", &stamp->fields);
}

const char *timestamp_parse(const char *text, struct timestamp *stamp)
{
    text += strspn(text, " [");

    const char *end = parse_epoch(text, stamp);
    if (!end && (end = parse_clock(text, stamp)))
        end = take_zone(end, &stamp->zone);
    return end ? end + strspn(end, " ]") : NULL;
}

/* A series may span a change to summer time, so the zone is that of the file nearest in time. */
static const struct recording_clock *clock_at(const struct recording_clock *clocks, size_t count,
                                              int64_t seconds)
{
    while (count > 1 &&
           (int64_t)(clocks[count - 1].start / NS_PER_SECOND) + clocks[count - 1].zone.offset >
               seconds)
        count--;
    return &clocks[count - 1];
}

static bool knows_zone_name(const struct time_zone *zone, const struct recording_clock *clocks,
                            size_t count, int32_t *offset)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(clocks[i].zone.name, zone->name) == 0) {
            *offset = clocks[i].zone.offset;
            return true;
        }
    }
    return false;
}

static int64_t seconds_of(struct tm fields, const struct time_zone *zone,
                          const struct recording_clock *clocks, size_t count)
{
    struct tm copy = fields;
    int64_t as_utc = timegm(&copy);

    if (zone->has_offset)
        return as_utc - zone->offset;
    fields.tm_isdst = -1;
    return uses_local_zone(clocks) ? mktime(&fields)
                                   : as_utc - clock_at(clocks, count, as_utc)->zone.offset;
}

int timestamp_resolve(const struct timestamp *stamp, const struct recording_clock *clocks,
                      size_t count, uint64_t after, uint64_t *moment, struct error *error)
{
    int64_t first = (int64_t)((after ? after : clocks[0].start) / NS_PER_SECOND), last = first;
    struct tm today = fields_of(clocks, (uint64_t)first * NS_PER_SECOND);
    struct time_zone zone = stamp->zone;
    int64_t best = 0, best_distance = INT64_MAX;

    if (zone.name[0] && !zone.has_offset &&
        !(zone.has_offset = knows_zone_name(&zone, clocks, count, &zone.offset)))
        return error_set(
            error, EINVAL,
            "the zone %s is not the recording's; write it as an offset, such as +02:00", zone.name);
    for (size_t i = 0; !after && i < count; i++) {
        int64_t end =
            (int64_t)(clocks[i].start / NS_PER_SECOND + clocks[i].duration / NS_PER_SECOND) + 1;

        last = end > last ? end : last;
    }

    int64_t days = (last - first) / SECONDS_PER_DAY;
    days = days < MAX_DAYS_SEARCHED ? days : MAX_DAYS_SEARCHED;
    for (int step = -1; step <= (stamp->has_year  ? -1
                                 : stamp->has_day ? days / 365 + 1
                                                  : days + 2);
         step++) {
        struct tm fields = stamp->fields;

        if (!stamp->has_year)
            fields.tm_year = today.tm_year + (stamp->has_day ? step : 0);
        if (!stamp->has_day) {
            fields.tm_mon = today.tm_mon;
            fields.tm_mday = today.tm_mday + step;
        }

        int64_t seconds = seconds_of(fields, &zone, clocks, count);
        int64_t distance = seconds < first ? first - seconds : seconds > last ? seconds - last : 0;
        if (!distance && !best_distance)
            return error_set(error, EINVAL,
                             "the recordings pass that time more than once; give its date too");
        if (distance < best_distance) {
            best = seconds;
            best_distance = distance;
        }
    }
    if (best <= 0 || best > UINT32_MAX)
        return error_set(error, ERANGE, "that date is not between 1970 and 2105; check its year");
    *moment = (uint64_t)best * NS_PER_SECOND + stamp->nanoseconds;
    return 0;
}
