#include "profiler/resolve/processes.h"

void process_table_init(struct process_table *table, struct unwinder *unwinder)
{
    *table = (struct process_table){.unwinder = unwinder};
    stack_watcher_init(&table->watcher);
}

static uint64_t hash_tid(int32_t tid)
{
    return hash_mix(0, (uint32_t)tid);
}

static uint32_t find_slot(const struct process_table *table, int32_t tid, struct hash_probe *probe)
{
    uint32_t slot;

    *probe = hash_probe(hash_tid(tid));
    while ((slot = hash_index_next(&table->index, probe)) != NO_ID)
        if (table->threads.items[slot]->tid == tid)
            break;
    return slot;
}

struct sampled_thread *process_table_find(const struct process_table *table, int32_t tid)
{
    struct hash_probe probe;
    uint32_t slot = find_slot(table, tid, &probe);

    return slot == NO_ID ? NULL : table->threads.items[slot];
}

void process_table_forget_stacks(struct process_table *table, struct sampled_thread *thread)
{
    stack_history_free(table->unwinder, thread->history);
    thread->history = NULL;
    uncopied_pages_free(&table->uncopied, &thread->uncopied);
    stack_watch_end(&table->watcher, &thread->watch);
}

static void release(struct process_table *table, struct sampled_thread *thread)
{
    struct process *process = thread->process;

    process_table_forget_stacks(table, thread);
    vec_free(&thread->wait_frames);
    vec_free(&thread->waker.frames);
    free(thread);
    if (--process->thread_count == 0) {
        address_space_free(&process->space);
        free(process->arguments);
        free(process);
    }
}

static void remove_thread(struct process_table *table, int32_t tid)
{
    struct hash_probe probe;
    uint32_t slot = find_slot(table, tid, &probe);

    if (slot == NO_ID)
        return;
    hash_index_remove(&table->index, &probe);
    release(table, table->threads.items[slot]);
    table->threads.items[slot] = NULL;
    table->free_slots.items[table->free_slots.count++] = slot;
}

/* Replaces any thread with this id. `process` is NULL for a process's first thread. */
static struct sampled_thread *add_thread(struct process_table *table, int32_t tid,
                                         struct process *process)
{
    remove_thread(table, tid);
    if (!table->free_slots.count) {
        /* The free list can always hold every slot, so that removing never fails. */
        if (vec_reserve(&table->free_slots, table->threads.count + 1) ||
            vec_push(&table->threads, NULL))
            return NULL;
        table->free_slots.items[table->free_slots.count++] = (uint32_t)table->threads.count - 1;
    }

    uint32_t slot = table->free_slots.items[table->free_slots.count - 1];
    struct sampled_thread *thread = malloc(sizeof(*thread));
    struct process *created = process ? NULL : calloc(1, sizeof(*created));
    if (!thread || (!process && !created) || hash_index_add(&table->index, hash_tid(tid), slot)) {
        free(thread);
        free(created);
        return NULL;
    }
    if (created) {
        created->pid = tid;
        process = created;
    }
    process->thread_count++;
    *thread = (struct sampled_thread){.tid = tid, .process = process, .catalog_id = NO_ID};
    table->free_slots.count--;
    table->threads.items[slot] = thread;
    return thread;
}

/* A process is found through its first thread, which is therefore kept as long as any other. */
static struct sampled_thread *get_first_thread(struct process_table *table, int32_t pid)
{
    struct sampled_thread *first = process_table_find(table, pid);

    return first && first->process->pid == pid ? first : add_thread(table, pid, NULL);
}

struct sampled_thread *process_table_get(struct process_table *table, int32_t pid, int32_t tid)
{
    struct sampled_thread *thread = process_table_find(table, tid);

    /* A thread id seen in another process was reused, and the records that said so were lost. */
    if (thread && thread->process->pid == pid)
        return thread;

    struct sampled_thread *first = get_first_thread(table, pid);
    return !first || pid == tid ? first : add_thread(table, tid, first->process);
}

struct sampled_thread *process_table_fork(struct process_table *table, int32_t pid, int32_t tid,
                                          int32_t parent_pid, int32_t parent_tid)
{
    if (tid == parent_tid || tid == parent_pid)
        return process_table_get(table, pid, tid);

    struct sampled_thread *thread =
        pid == tid ? add_thread(table, tid, NULL) : get_first_thread(table, pid);
    if (thread && pid != tid)
        thread = add_thread(table, tid, thread->process);
    if (!thread)
        return NULL;

    const struct sampled_thread *parent = process_table_find(table, parent_tid);
    if (parent)
        sampled_thread_rename(thread, parent->name);
    parent = process_table_find(table, parent_pid);
    if (pid != tid || !parent)
        return thread;
    thread->process->mappings_time = parent->process->mappings_time;
    address_space_share(&thread->process->space, &parent->process->space);
    return thread;
}

void sampled_thread_rename(struct sampled_thread *thread, const char *name)
{
    snprintf(thread->name, sizeof(thread->name), "%s", name);
    if (thread->tid == thread->process->pid)
        memcpy(thread->process->name, thread->name, sizeof(thread->name));
    thread->catalog_id = NO_ID;
}

void process_table_exec(struct process_table *table, struct sampled_thread *thread, uint64_t time)
{
    process_table_forget_stacks(table, thread);
    address_space_free(&thread->process->space);
    thread->process->space.has_lost_module = thread->process->thread_count > 1;
    thread->process->mappings_time = time;
    thread->process->next_rescan = 0;
    thread->process->start_time = time;
    free(thread->process->arguments);
    thread->process->arguments = NULL;
    thread->catalog_id = NO_ID;
    thread->in_exec = thread->has_new_stack = true;
    /* When another thread execs, the first one exits and that thread takes over its id. */
    thread->exited = false;
}

void process_table_drop(struct process_table *table, const struct sampled_thread *thread)
{
    if (thread && thread->exited &&
        (thread->tid != thread->process->pid || thread->process->thread_count == 1))
        remove_thread(table, thread->tid);
}

void process_table_exit(struct process_table *table, struct sampled_thread *thread)
{
    int32_t *place = &table->exited[table->exit_count % THREADS_KEPT_AFTER_EXIT];
    int32_t oldest_tid = *place;

    if (thread->exited)
        return;
    process_table_forget_stacks(table, thread);
    thread->exited = true;
    *place = thread->tid;
    if (table->exit_count++ < THREADS_KEPT_AFTER_EXIT)
        return;

    const struct sampled_thread *oldest = process_table_find(table, oldest_tid);
    if (!oldest)
        return;
    /* A first thread that was kept for the sake of the others goes with the last of them. */
    int32_t pid = oldest->process->pid;
    process_table_drop(table, oldest);
    process_table_drop(table, process_table_find(table, pid));
}

void process_table_free(struct process_table *table)
{
    vec_for_each(slot, &table->threads)
        if (*slot)
            release(table, *slot);
    vec_free(&table->threads);
    vec_free(&table->free_slots);
    hash_index_free(&table->index);
    buffer_free(&table->uncopied.completed);
    stack_watcher_free(&table->watcher);
}
