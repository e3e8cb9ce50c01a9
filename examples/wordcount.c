/*
 * Counts the words of a made-up text and prints the commonest. It is slower than it should be;
 * docs/investigation.md finds out why.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TEXT_WORDS = 1500000,
    VOCABULARY = 20000,
    BUCKETS = 32768,
    WORD_SIZE = 16,
};

struct entry {
    struct entry *next;
    unsigned count;
    char word[WORD_SIZE];
};

static struct entry entries[VOCABULARY];
static struct entry *buckets[BUCKETS];
static size_t entry_count;

static uint32_t next_random(void)
{
    static uint32_t state = 1;

    state = state * 1664525U + 1013904223U;
    return state >> 8;
}

static void make_text(char *text)
{
    for (int i = 0; i < TEXT_WORDS; i++) {
        uint32_t rank = next_random() % (1 + next_random() % VOCABULARY);

        text += snprintf(text, WORD_SIZE, "%x ", rank * 2654435761U);
    }
}

static uint32_t hash_word(const char *word)
{
    uint32_t hash = 0;

    while (*word)
        hash += (unsigned char)*word++;
    return hash;
}

static struct entry *find_entry(const char *word)
{
    struct entry **bucket = &buckets[hash_word(word) % BUCKETS];

    for (struct entry *entry = *bucket; entry; entry = entry->next)
        if (strcmp(entry->word, word) == 0)
            return entry;

    struct entry *added = &entries[entry_count++];
    snprintf(added->word, sizeof(added->word), "%s", word);
    added->next = *bucket;
    return *bucket = added;
}

static void count_words(char *text)
{
    for (char *word = strtok(text, " "); word; word = strtok(NULL, " "))
        find_entry(word)->count++;
}

static int by_count(const void *a, const void *b)
{
    return (int)((const struct entry *)b)->count - (int)((const struct entry *)a)->count;
}

static void print_commonest(void)
{
    qsort(entries, entry_count, sizeof(*entries), by_count);
    printf("%zu different words; the commonest occurs %u times\n", entry_count, entries[0].count);
}

int main(void)
{
    char *text = calloc(TEXT_WORDS, WORD_SIZE);

    if (!text)
        return 1;
    make_text(text);
    count_words(text);
    print_commonest();
    free(text);
    return 0;
}
