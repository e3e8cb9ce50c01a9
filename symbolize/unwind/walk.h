/* One walk in progress, as its stages share it. */
#ifndef PMC_UNWIND_WALK_H
#define PMC_UNWIND_WALK_H

#include "symbolize/unwind/rule_cache.h"
#include "symbolize/unwind/stack.h"

/* Not an end: the step reached a caller. */
#define STEPPED STACK_END_COUNT

/* When a stack's outer frames were last seen in the thread's memory; 0 for never. */
struct sightings {
    uint64_t before;     /* up to its sample, by a reading or a sample */
    uint64_t in_reading; /* by a reading, which may be later than its sample */
};

/* Where a rule from tables led to no caller. `frame_count` is 0 if none has. */
struct dead_end {
    size_t frame_count;
    uint64_t return_address, sp;
};

struct walk {
    const struct unwind_input *input;
    const struct architecture *architecture;
    struct rule_cache *rules;

    /* Both have room for STACK_MAX_FRAMES. */
    struct frame *frames;
    struct activation *activations;
    size_t count;
    unsigned methods;
    size_t vetted_frames; /* up to so many, callers are vetted even if their rules are trusted */
    bool has_gap;         /* a frame without a module stands for some that are missing */
    struct sightings seen;

    /* The outermost frame so far. */
    struct site site;
    struct machine machine;
    bool sp_is_inexact;
    bool last_step_was_doubtful;
    uint64_t first_fp;      /* where the kernel's chain began */
    bool left_signal_stack; /* a signal frame led out of the copy */

    struct dead_end dead_end;

    /* The mapping last used, as most callers are in their callee's. */
    uint64_t mapping_start, mapping_size, mapping_bias;
    struct module *mapping_module;
};

/* Makes the mapping that holds `address` the last used. False when there is none. */
static inline bool walk_find_mapping(struct walk *walk, uint64_t address, bool is_caller)
{
    const struct mapping *mapping = address_space_find(walk->input->space, address);

    /* A signal handler may return to the very start of a page that the kernel supplies. */
    if (!mapping && is_caller)
        mapping = address_space_find(walk->input->space, ++address);
    if (!mapping)
        return false;
    walk->mapping_start = mapping->start;
    walk->mapping_size = mapping->end - mapping->start;
    walk->mapping_bias = address - mapping_module_address(mapping, address);
    walk->mapping_module = mapping->module;
    return true;
}

/* The site of a run-time pc or return address. False when nothing is mapped there. */
static inline bool walk_locate(struct walk *walk, uint64_t address, bool is_caller,
                               struct site *site)
{
    const struct architecture *architecture = walk->architecture;
    bool is_thumb = architecture->has_thumb_bit && (address & 1);

    if (architecture->strip_signature && address - walk->mapping_start >= walk->mapping_size)
        address = architecture->strip_signature(walk->input->space, address);
    /* A call can be a function's last instruction, so a caller is looked up inside its call. */
    address = address - is_thumb - is_caller;
    if (address - walk->mapping_start >= walk->mapping_size &&
        !walk_find_mapping(walk, address, is_caller))
        return false;
    *site = (struct site){.architecture = architecture,
                          .module = walk->mapping_module,
                          .address = address - walk->mapping_bias,
                          .is_caller = is_caller,
                          .is_thumb = is_thumb && is_caller};
    return true;
}

/* The rule of the outermost frame so far. Valid until the cache is next asked anything. */
static inline const struct rule *walk_rule(const struct walk *walk)
{
    return rule_cache_find(walk->rules, &walk->site);
}

static inline bool walk_follows_call(struct walk *walk, const struct site *caller)
{
    return !(rule_cache_find(walk->rules, caller)->flags & RULE_FOLLOWS_NO_CALL);
}

/* The site of a frame, good for checking calls: it lacks the Thumb bit. */
static inline struct site walk_site_of(const struct walk *walk, size_t index)
{
    return (struct site){.architecture = walk->architecture,
                         .module = walk->frames[index].module,
                         .address = walk->frames[index].address,
                         .is_caller = index != 0};
}

/* Adds a frame, which becomes walk->site. There must be room, and its activation is left as is. */
static inline void walk_push_site(struct walk *walk, const struct site *site)
{
    struct frame *frame = &walk->frames[walk->count++];

    /* Field by field: reading at once what was just written in parts stalls the processor. */
    walk->site.module = frame->module = site->module;
    walk->site.address = frame->address = site->address;
    walk->site.is_caller = site->is_caller;
    walk->site.is_thumb = site->is_thumb;
}

/* The same with its activation. False when there are too many frames. */
static inline bool walk_push(struct walk *walk, const struct site *site,
                             struct activation activation)
{
    if (walk->count == STACK_MAX_FRAMES)
        return false;
    walk->activations[walk->count] = activation;
    walk_push_site(walk, site);
    return true;
}

static inline enum stack_end walk_note_dead_end(struct walk *walk, uint64_t return_address,
                                                uint64_t sp)
{
    walk->dead_end = (struct dead_end){walk->count, return_address, sp};
    return STACK_BAD_FRAME;
}

/* Follows rules through the sample's registers and its copy of the stack. */
enum stack_end walk_copy(struct walk *walk);

/* The same, once the machine has been started. */
enum stack_end walk_from_registers(struct walk *walk);

/* Goes on from the outermost frame, in whatever memory the machine now has. */
enum stack_end walk_resume(struct walk *walk);

/* Takes the whole stack from the chain. Only this can do without an architecture. */
enum stack_end walk_chain(struct walk *walk);

/* Whether a chain, if the sample had one, would have a sound link from the outermost frame. */
bool walk_can_continue_by_chain(struct walk *walk);

/* Adds what the chain knows of the callers that walk_copy could not reach. True if it is all. */
bool walk_continue_by_chain(struct walk *walk);

/* The same for --call-graph fp: it goes on past functions that keep no frame pointer. */
enum stack_end walk_finish_by_chain(struct walk *walk);

#endif
