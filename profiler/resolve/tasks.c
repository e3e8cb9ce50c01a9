#include "profiler/resolve/tasks.h"

static uint64_t hash_tid(int32_t tid)
{
    return hash_mix(0, (uint32_t)tid);
}

static uint32_t find_slot(const struct tasks *tasks, int32_t tid, struct hash_probe *probe)
{
    uint32_t slot;

    *probe = hash_probe(hash_tid(tid));
    while ((slot = hash_index_next(&tasks->index, probe)) != NO_ID)
        if (tasks->slots.items[slot]->tid == tid)
            break;
    return slot;
}

struct task *tasks_find(const struct tasks *tasks, int32_t tid)
{
    struct hash_probe probe;
    uint32_t slot = find_slot(tasks, tid, &probe);

    return slot == NO_ID ? NULL : tasks->slots.items[slot];
}

static void forget_history(struct tasks *tasks, struct task *task)
{
    stack_history_free(tasks->unwinder, task->history);
    task->history = NULL;
    uncopied_pages_free(&tasks->uncopied, &task->uncopied);
}

/* Drops the table's reference. A leader outlives it while other threads use its mappings. */
static void release(struct tasks *tasks, struct task *task)
{
    struct task *leader = task->leader;

    forget_history(tasks, task);
    if (task != leader)
        free(task);
    if (--leader->references == 0) {
        address_space_free(&leader->space);
        free(leader);
    }
}

static void remove_task(struct tasks *tasks, int32_t tid)
{
    struct hash_probe probe;
    uint32_t slot = find_slot(tasks, tid, &probe);

    if (slot == NO_ID)
        return;
    hash_index_remove(&tasks->index, &probe);
    release(tasks, tasks->slots.items[slot]);
    tasks->slots.items[slot] = NULL;
    tasks->free_slots.items[tasks->free_slots.count++] = slot;
}

/* Replaces any task with this id. `leader` is NULL for a process's first thread. */
static struct task *add_task(struct tasks *tasks, int32_t tid, struct task *leader)
{
    remove_task(tasks, tid);
    if (!tasks->free_slots.count) {
        /* The free list can always hold every slot, so that removing never fails. */
        if (vec_reserve(&tasks->free_slots, tasks->slots.count + 1) ||
            vec_push(&tasks->slots, NULL))
            return NULL;
        tasks->free_slots.items[tasks->free_slots.count++] = (uint32_t)tasks->slots.count - 1;
    }

    uint32_t slot = tasks->free_slots.items[tasks->free_slots.count - 1];
    struct task *task = calloc(1, sizeof(*task));
    if (!task || hash_index_add(&tasks->index, hash_tid(tid), slot)) {
        free(task);
        return NULL;
    }
    tasks->free_slots.count--;
    tasks->slots.items[slot] = task;
    task->tid = tid;
    task->thread = NO_ID;
    task->leader = leader ? leader : task;
    task->leader->references++;
    return task;
}

static struct task *get_leader(struct tasks *tasks, int32_t pid)
{
    struct task *leader = tasks_find(tasks, pid);

    return leader && leader->leader == leader ? leader : add_task(tasks, pid, NULL);
}

struct task *tasks_get(struct tasks *tasks, int32_t pid, int32_t tid)
{
    struct task *task = tasks_find(tasks, tid);

    /* A thread id seen in another process was reused, and the records that said so were lost. */
    if (task && task->leader->tid == pid)
        return task;

    struct task *leader = get_leader(tasks, pid);
    return !leader || pid == tid ? leader : add_task(tasks, tid, leader);
}

struct task *tasks_fork(struct tasks *tasks, int32_t pid, int32_t tid, int32_t parent_pid,
                        int32_t parent_tid)
{
    if (tid == parent_tid || tid == parent_pid)
        return tasks_get(tasks, pid, tid);

    struct task *leader = pid == tid ? NULL : get_leader(tasks, pid);
    struct task *task = pid == tid || leader ? add_task(tasks, tid, leader) : NULL;
    if (!task)
        return NULL;

    const struct task *parent_process = tasks_find(tasks, parent_pid);
    const struct task *parent = tasks_find(tasks, parent_tid);
    if (parent)
        tasks_rename(task, parent->name);
    if (leader || !parent_process)
        return task;
    task->mappings_time = parent_process->leader->mappings_time;
    return address_space_copy(&task->space, &parent_process->leader->space) ? NULL : task;
}

void tasks_rename(struct task *task, const char *name)
{
    size_t length = strnlen(name, sizeof(task->name) - 1);

    memcpy(task->name, name, length);
    task->name[length] = 0;
    task->thread = NO_ID;
}

void tasks_exec(struct tasks *tasks, struct task *task, uint64_t time)
{
    forget_history(tasks, task);
    task->leader->space.mappings.count = 0;
    task->leader->mappings_time = time;
    task->leader->next_search = 0;
    task->in_exec = true;
    /* When another thread execs, the leader exits and that thread takes over its id. */
    task->exited = false;
}

static void remove_if_over(struct tasks *tasks, const struct task *task)
{
    if (task && task->exited && task->references <= 1)
        remove_task(tasks, task->tid);
}

void tasks_exit(struct tasks *tasks, struct task *task)
{
    int32_t *place = &tasks->exited[tasks->exit_count % TASKS_KEPT_AFTER_EXIT];
    int32_t oldest_tid = *place;

    if (task->exited)
        return;
    forget_history(tasks, task);
    task->exited = true;
    *place = task->tid;
    if (tasks->exit_count++ < TASKS_KEPT_AFTER_EXIT)
        return;

    const struct task *oldest = tasks_find(tasks, oldest_tid);
    if (!oldest)
        return;
    /* A leader whose turn came while it still had threads goes with the last of them. */
    int32_t pid = oldest->leader->tid;
    remove_if_over(tasks, oldest);
    remove_if_over(tasks, tasks_find(tasks, pid));
}

void tasks_free(struct tasks *tasks)
{
    vec_for_each(slot, &tasks->slots)
        if (*slot)
            release(tasks, *slot);
    vec_free(&tasks->slots);
    vec_free(&tasks->free_slots);
    hash_index_free(&tasks->index);
    buffer_free(&tasks->uncopied.completed);
}
