/*
 * The walk over one thread's Python frames, while that thread cannot run. It is compiled twice:
 * into the BPF program, and into the reader for threads that ptrace has stopped. Each defines the
 * two functions that are declared below, and then calls
 *
 *     walk_begin, walk_seek_thread until false, walk_next_frame until false, walk_end
 *
 * The loops are the caller's, so that the BPF verifier can check each step once. The masks and
 * bounds on sizes that are known to fit are for the verifier too.
 *
 * A sample can land between any two instructions of the interpreter, when a frame is only half
 * linked. Every pointer is therefore checked against what it must lead to.
 */
#ifndef PMC_RESOLVE_PYTHON_WALK_H
#define PMC_RESOLVE_PYTHON_WALK_H

#include <stddef.h>

#include "profiler/resolve/python/messages.h"

#define WALK_INLINE static inline __attribute__((always_inline))

#define WALK_MAX_THREADS 2048
#define WALK_OBJECT_BYTES 256
#define WALK_THREAD_STATE_BYTES 1024
#define WALK_FRAME_OWNER_IS_INTERPRETER 3
#define WALK_POINTER_TAG_BITS 3 /* 3.14 keeps flags there */

/* Shared by all CPUs without a lock: a lost update only costs a search, or a repeated message. */
struct walk_cache {
    uint64_t thread_states[4096]; /* by thread id; checked before use */
    uint64_t sent_keys[16384];
};

struct python_walk {
    struct python_target target;
    uint64_t salt;
    uint32_t own_tid; /* in the target's pid namespace */
    uint32_t count;   /* of entries so far */
    uint64_t interpreter, thread, cframe, frame;
    uint64_t own_thread;                /* the state that the frames came from */
    uint64_t code, code_key, code_size; /* of the last frame, which recursion repeats */
    uint32_t object[WALK_OBJECT_BYTES / 4 + 1];
    uint32_t in_run; /* whether a frame has come since the last end of a run */
    struct python_stack_message stack;
    struct python_code_message description;
};

WALK_INLINE bool walk_read(struct python_walk *walk, void *to, uint32_t size, uint64_t address);
WALK_INLINE bool walk_send(struct python_walk *walk, void *message, uint32_t size);

/* Keeps the compiler from testing one copy of a value and using another, unknown to the verifier.
 */
WALK_INLINE uint64_t walk_at_most(uint64_t value, uint64_t limit)
{
#ifdef __bpf__
    __asm__ volatile("" : "+r"(value));
    if (value > limit)
        value = limit;
    __asm__ volatile("" : "+r"(value));
    return value;
#else
    return value > limit ? limit : value;
#endif
}

/* 0 where it cannot be read. */
WALK_INLINE uint64_t walk_pointer(struct python_walk *walk, uint64_t address)
{
    uint64_t value = 0;

    return walk_read(walk, &value, walk->target.layout.word_size == 8 ? 8 : 4, address) ? value : 0;
}

/* Reads an object as far as the word that holds `last_field`, for the next two functions. */
WALK_INLINE bool walk_load(struct python_walk *walk, uint64_t address, uint32_t last_field)
{
    uint32_t word = walk->target.layout.word_size;
    uint64_t size = (last_field & -word) + word;

    return walk_read(walk, walk->object, (uint32_t)walk_at_most(size, WALK_OBJECT_BYTES), address);
}

WALK_INLINE uint32_t walk_u32(const struct python_walk *walk, uint32_t field)
{
    return walk->object[(field % WALK_OBJECT_BYTES) / 4];
}

WALK_INLINE uint64_t walk_word(const struct python_walk *walk, uint32_t field)
{
    uint64_t high_mask = (uint32_t)(0 - walk->target.layout.word_size / 8U);

    return walk_u32(walk, field) | (walk_u32(walk, field + 4) & high_mask) << 32;
}

WALK_INLINE uint64_t walk_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

WALK_INLINE bool walk_has_cframes(const struct python_walk *walk)
{
    return walk->target.layout.minor == 11 || walk->target.layout.minor == 12;
}

/*
 * Takes a thread state's frames if it is the sampled thread's and has any. Having none rules out a
 * state that was made for a new thread, and still carries the id of the thread that made it.
 */
WALK_INLINE bool walk_try_thread(struct python_walk *walk, uint64_t thread)
{
    const struct python_layout *layout = &walk->target.layout;
    uint64_t pthread = walk_pointer(walk, thread + layout->thread_pthread);
    uint32_t tid = 0;

    for (int i = 0; pthread && i < 3 && tid != walk->own_tid; i++)
        walk_read(walk, &tid, sizeof(tid), pthread + walk->target.tid_offsets[i]);
    if (tid != walk->own_tid)
        return false;
    walk->own_thread = thread;
    walk->frame = walk->cframe = walk_pointer(walk, thread + layout->thread_frame);
    if (walk_has_cframes(walk))
        walk->frame = walk_pointer(walk, walk->cframe + layout->cframe_frame);
    return walk->frame;
}

WALK_INLINE uint64_t *walk_known_thread(const struct python_walk *walk, struct walk_cache *cache)
{
    return &cache->thread_states[(uint32_t)walk->stack.tid % 4096];
}

/* Set `target` first. `tid` is the sample's, and `own_tid` the one that the thread sees. */
WALK_INLINE void walk_begin(struct python_walk *walk, struct walk_cache *cache, int32_t pid,
                            int32_t tid, uint32_t own_tid, uint64_t time)
{
    walk->stack.kind = PYTHON_MESSAGE_STACK;
    walk->stack.status = PYTHON_WALK_WHOLE;
    walk->stack.tid = tid;
    walk->stack.time = time;
    walk->own_tid = own_tid;
    walk->salt = walk_mix(PYTHON_EPOCH(time), (uint64_t)pid << 32);
    walk->count = walk->in_run = 0;
    walk->interpreter = walk->thread = walk->frame = walk->code = 0;

    uint64_t known = *walk_known_thread(walk, cache);
    if (!known || !walk_try_thread(walk, known))
        walk->interpreter =
            walk_pointer(walk, walk->target.runtime + walk->target.layout.runtime_interpreters);
}

/* Looks at the next thread state of all the interpreters. Returns whether to go on. */
WALK_INLINE bool walk_seek_thread(struct python_walk *walk, struct walk_cache *cache)
{
    const struct python_layout *layout = &walk->target.layout;

    if (!walk->interpreter)
        return false;
    walk->thread =
        walk_pointer(walk, walk->thread ? walk->thread + layout->thread_next
                                        : walk->interpreter + layout->interpreter_threads);
    if (!walk->thread) {
        walk->interpreter = walk_pointer(walk, walk->interpreter + layout->interpreter_next);
        return true;
    }
    if (!walk_try_thread(walk, walk->thread))
        return true;
    *walk_known_thread(walk, cache) = walk->thread;
    return false;
}

struct walk_string {
    uint64_t text, size;
    uint32_t character_size;
};

/* An instance of a subclass of str keeps its text elsewhere, and reads as empty. */
WALK_INLINE bool walk_find_string(struct python_walk *walk, uint64_t address,
                                  struct walk_string *string)
{
    const struct python_layout *layout = &walk->target.layout;

    if (!walk_load(walk, address, 4 * layout->word_size))
        return false;

    /* From the low end: interned (2 bits), character size (3), compact (1), ASCII (1). */
    uint32_t state = walk_u32(walk, 4 * layout->word_size);
    string->character_size = state >> 2 & 7;
    string->size =
        walk_word(walk, 2 * layout->word_size) * string->character_size * (state >> 5 & 1);
    string->text = address + (state & 64 ? layout->string_ascii_text : layout->string_other_text);
    return true;
}

/* Its length and last bytes. For a short string those include a little of its header. */
WALK_INLINE uint64_t walk_mix_string(struct python_walk *walk, uint64_t hash,
                                     const struct walk_string *string)
{
    uint64_t tail[2] = {0, 0};

    walk_read(walk, tail, sizeof(tail), string->text + string->size - sizeof(tail));
    return walk_mix(walk_mix(walk_mix(hash, string->size), tail[0]), tail[1]);
}

/* One that is too long keeps its end, which tells the most. */
WALK_INLINE bool walk_copy_string(struct python_walk *walk, const struct walk_string *string,
                                  uint8_t *to, uint32_t room, struct python_text *text)
{
    uint64_t size = walk_at_most(string->size, room);

    *text = (struct python_text){(uint16_t)size, (uint16_t)string->character_size};
    return walk_read(walk, to, (uint32_t)size, string->text + string->size - size);
}

/* A line table in a page that was never touched cannot be read from BPF. The lines are then lost.
 */
WALK_INLINE bool walk_describe_code(struct python_walk *walk, const struct walk_string *name,
                                    const struct walk_string *file, uint64_t line_table)
{
    struct python_code_message *message = &walk->description;
    uint64_t word = walk->target.layout.word_size;

    message->kind = PYTHON_MESSAGE_CODE;
    message->minor = walk->target.layout.minor;
    message->key = walk->code_key;
    message->time = walk->stack.time;
    if (!walk_copy_string(walk, name, message->name, PYTHON_NAME_BYTES, &message->name_text) ||
        !walk_copy_string(walk, file, message->file, PYTHON_FILE_BYTES, &message->file_text))
        return false;

    uint64_t size =
        walk_at_most(walk_pointer(walk, line_table + 2 * word), PYTHON_LINE_TABLE_BYTES);
    if (!walk_read(walk, message->line_table, (uint32_t)size, line_table + 4 * word))
        size = 0;
    return walk_send(walk, message,
                     (uint32_t)(offsetof(struct python_code_message, line_table) +
                                walk_at_most(size, PYTHON_LINE_TABLE_BYTES)));
}

/*
 * Sets `code_key`, having sent the code's description if need be. The allocator soon gives a freed
 * code object's address, and those of its strings, to others, so the key covers contents too. It is
 * 0 for the frame that 3.13 puts under __init__, whose file is its name and which no traceback
 * shows.
 */
WALK_INLINE bool walk_identify_code(struct python_walk *walk, struct walk_cache *cache,
                                    uint64_t code)
{
    const struct python_layout *layout = &walk->target.layout;
    struct walk_string name, file;

    if (!walk_load(walk, code, layout->code_line_table) ||
        walk_word(walk, layout->word_size) != walk->target.code_type)
        return false;

    uint64_t name_object = walk_word(walk, layout->code_name);
    uint64_t file_object = walk_word(walk, layout->code_file);
    uint64_t line_table = walk_word(walk, layout->code_line_table);
    walk->description.first_line = walk_u32(walk, layout->code_first_line);
    walk->code = code;
    walk->code_size = layout->minor >= 11 ? 2 * walk_word(walk, 2 * layout->word_size) : 0;
    walk->code_key = 0;
    if (name_object == file_object)
        return true;
    if (!walk_find_string(walk, name_object, &name) || !walk_find_string(walk, file_object, &file))
        return false;

    uint64_t key = walk_mix(walk_mix(walk_mix(walk->salt, code), name_object), file_object);
    key = walk_mix(walk_mix(key, line_table), walk->code_size << 32 | walk->description.first_line);
    walk->code_key = key = walk_mix_string(walk, walk_mix_string(walk, key, &name), &file) | 1;

    uint64_t *sent = &cache->sent_keys[(key >> 1) % 16384];
    if (*sent != key && !walk_describe_code(walk, &name, &file, line_table))
        return false;
    *sent = key;
    return true;
}

WALK_INLINE void walk_add(struct python_walk *walk, uint64_t value, int32_t instruction,
                          uint32_t flags)
{
    walk->stack.entries[walk_at_most(walk->count++, PYTHON_MAX_ENTRIES - 1)] =
        (struct python_entry){value, instruction, flags};
    walk->in_run = !(flags & PYTHON_ENTRY_ENDS_RUN);
}

WALK_INLINE bool walk_add_frame(struct python_walk *walk, struct walk_cache *cache, uint64_t code,
                                uint64_t position)
{
    const struct python_layout *layout = &walk->target.layout;

    if (!code || (code != walk->code && !walk_identify_code(walk, cache, code)))
        return false;
    if (layout->minor < 11) {
        walk_add(walk, walk->code_key, (int32_t)((uint32_t)position << (layout->minor == 10)),
                 PYTHON_ENTRY_IS_FRAME | PYTHON_ENTRY_ENDS_RUN);
        return true;
    }

    /* Before its first instruction, a frame points one instruction back. */
    uint64_t offset = position - code - layout->code_instructions;
    walk_add(walk, walk->code_key, (int32_t)offset, PYTHON_ENTRY_IS_FRAME);
    return offset + 2 <= walk->code_size + 2;
}

/*
 * In 3.11 and 3.12 each native call has a _PyCFrame, which is linked before it is filled in. The
 * caller's must agree on which frame comes next.
 */
WALK_INLINE bool walk_end_run(struct python_walk *walk, uint64_t entry_frame)
{
    const struct python_layout *layout = &walk->target.layout;

    walk_add(walk, walk_has_cframes(walk) ? walk->cframe : entry_frame, 0, PYTHON_ENTRY_ENDS_RUN);
    if (!walk_has_cframes(walk))
        return true;
    walk->cframe = walk_pointer(walk, walk->cframe + layout->cframe_previous);
    if (!walk->cframe || walk_pointer(walk, walk->cframe + layout->cframe_frame) != walk->frame)
        return false;
    /*
     * Leftover bytes easily agree that no frame comes next. The true last one lies in the thread
     * state, or is a greenlet's and points there.
     */
    return walk->frame || walk->cframe - walk->own_thread < WALK_THREAD_STATE_BYTES ||
           walk_pointer(walk, walk->cframe + layout->cframe_previous) - walk->own_thread <
               WALK_THREAD_STATE_BYTES;
}

WALK_INLINE bool walk_take_frame(struct python_walk *walk, struct walk_cache *cache)
{
    const struct python_layout *layout = &walk->target.layout;
    uint64_t frame = walk->frame;

    if (!walk_load(walk, frame,
                   layout->minor < 11 ? layout->frame_instruction : layout->frame_marker))
        return false;

    uint64_t code = walk_word(walk, layout->frame_code) & ~(uint64_t)WALK_POINTER_TAG_BITS;
    uint64_t position = walk_word(walk, layout->frame_instruction);
    uint8_t marker =
        (uint8_t)(walk_u32(walk, layout->frame_marker) >> layout->frame_marker % 4 * 8);
    walk->frame = walk_word(walk, layout->frame_previous);

    /* From 3.12 on, a run ends in a frame that has no code. In 3.11 its last frame is marked. */
    bool is_entry = layout->minor >= 12 && marker == WALK_FRAME_OWNER_IS_INTERPRETER;
    if (!is_entry && !walk_add_frame(walk, cache, code, position))
        return false;
    return is_entry || (layout->minor == 11 && marker) ? walk_end_run(walk, frame) : true;
}

/* Returns whether to go on. */
WALK_INLINE bool walk_next_frame(struct python_walk *walk, struct walk_cache *cache)
{
    if (!walk->frame) {
        if (walk->in_run)
            walk->stack.status = PYTHON_WALK_INCONSISTENT;
    } else if (walk->count + 2 > PYTHON_MAX_ENTRIES) {
        walk->stack.status = PYTHON_WALK_CUT;
    } else if (!walk_take_frame(walk, cache)) {
        walk->stack.status = PYTHON_WALK_INCONSISTENT;
    } else {
        return true;
    }
    return false;
}

WALK_INLINE void walk_end(struct python_walk *walk, struct walk_cache *cache)
{
    /* The remembered thread state may be one that has been freed. */
    if (walk->stack.status == PYTHON_WALK_INCONSISTENT) {
        *walk_known_thread(walk, cache) = 0;
        walk->count = 0;
    }
    walk_send(
        walk, &walk->stack,
        (uint32_t)(offsetof(struct python_stack_message, entries) +
                   walk_at_most(walk->count, PYTHON_MAX_ENTRIES) * sizeof(struct python_entry)));
}

#endif
