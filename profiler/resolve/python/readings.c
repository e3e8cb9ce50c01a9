#include "profiler/resolve/python/readings.h"

#include "internal/clock.h"

/* Samples of different CPUs can come a little out of order. */
#define KEPT_FOR (200 * NS_PER_MS)

static int take_entries(struct python_readings *readings, struct python_reading *reading,
                        struct cursor message)
{
    reading->entries = malloc(message.left + 1);
    if (!reading->entries)
        return -ENOMEM;
    while (message.left >= sizeof(struct python_entry)) {
        struct python_entry *entry = &reading->entries[reading->count];

        memcpy(entry, cursor_take(&message, sizeof(*entry)), sizeof(*entry));
        if (entry->flags & PYTHON_ENTRY_IS_FRAME) {
            if (!entry->value && !(entry->flags & PYTHON_ENTRY_ENDS_RUN))
                continue; /* one of the interpreter's own */
            entry->value = python_keys_find(&readings->keys, entry->value, reading->time);
            if (entry->value == NO_ID) {
                reading->status = PYTHON_WALK_INCONSISTENT;
                break;
            }
            entry->instruction = (int32_t)python_codes_line(readings->codes, (uint32_t)entry->value,
                                                            entry->instruction);
        }
        reading->count++;
    }
    return 0;
}

static int add_stack(struct python_readings *readings, struct cursor message)
{
    struct python_reading reading = {0};

    cursor_u16(&message); /* its kind */
    reading.status = (enum python_walk_status)cursor_u16(&message);
    reading.tid = (int32_t)cursor_u32(&message);
    reading.time = cursor_u64(&message);
    if (vec_reserve(&readings->waiting, readings->waiting.count + 1) ||
        take_entries(readings, &reading, message))
        return -ENOMEM;
    reading.time += readings->clock_offset;

    struct python_reading *all = readings->waiting.items;
    size_t place = readings->waiting.count++;
    for (; place > readings->first && all[place - 1].time > reading.time; place--)
        all[place] = all[place - 1];
    all[place] = reading;
    return 0;
}

int python_readings_receive(void *context, struct cursor message)
{
    struct python_readings *readings = context;
    struct cursor head = message;

    if (cursor_u16(&head) == PYTHON_MESSAGE_CODE)
        return python_codes_add(readings->codes, &readings->keys, message);
    return add_stack(readings, message);
}

static void drop_before(struct python_readings *readings, uint64_t time)
{
    struct python_reading *all = readings->waiting.items;

    for (; readings->first < readings->waiting.count && all[readings->first].time < time;
         readings->first++) {
        free(all[readings->first].entries);
        all[readings->first].time = 0;
    }
    if (readings->first > readings->waiting.count / 2) {
        readings->waiting.count -= readings->first;
        memmove(all, all + readings->first, readings->waiting.count * sizeof(*all));
        readings->first = 0;
    }
}

/*
 * The kernel runs a BPF program either just before or just after it takes the sample's time,
 * depending on its release and on the event. In a burst of samples there is a stack on both sides,
 * so the right side is learnt from the samples that have one on a single side.
 */
const struct python_reading *python_readings_find(struct python_readings *readings, uint32_t event,
                                                  int32_t tid, uint64_t time)
{
    drop_before(readings, time > KEPT_FOR ? time - KEPT_FOR : 0);

    const struct python_reading *all = readings->waiting.items, *before = NULL, *after = NULL;
    size_t middle = vec_count_up_to(&readings->waiting, time, time - 1);
    int8_t *votes = &readings->order_votes[event % PYTHON_EVENT_SLOTS];

    for (size_t i = middle;
         !before && i-- > readings->first && time - all[i].time <= readings->tolerance;)
        before = all[i].tid == tid ? &all[i] : NULL;
    for (size_t i = middle;
         !after && i < readings->waiting.count && all[i].time - time <= readings->tolerance; i++)
        after = all[i].tid == tid ? &all[i] : NULL;
    if (after && !before && *votes < INT8_MAX)
        ++*votes;
    if (before && !after && *votes > INT8_MIN)
        --*votes;
    if (!*votes && before && after)
        return time - before->time < after->time - time ? before : after;
    return *votes < 0 ? before : after;
}

void python_readings_free(struct python_readings *readings)
{
    for (size_t i = readings->first; i < readings->waiting.count; i++)
        free(readings->waiting.items[i].entries);
    vec_free(&readings->waiting);
    python_keys_free(&readings->keys);
}
