#include "notice/notices.h"

#include <inttypes.h>

static void free_notice(struct worded_notice *notice)
{
    free(notice->subject);
    free(notice->text);
}

int notices_add_worded(struct notices *notices, const struct worded_notice *notice)
{
    struct worded_notice copy = *notice;

    vec_for_each(known, &notices->list)
        if (strcmp(known->text, notice->text) == 0)
            return 0;
    copy.text = strdup(notice->text);
    copy.subject = notice->subject ? strdup(notice->subject) : NULL;
    if (copy.text && (copy.subject || !notice->subject) && !vec_push(&notices->list, copy))
        return 0;
    free_notice(&copy);
    return -ENOMEM;
}

/* `name` is what stands between the braces, and is followed by the closing one. */
static void fill_in(struct buffer *text, const struct notice *notice, const char *name)
{
    size_t figure = (size_t)(name[0] - '0');
    const char *value = name[0] == 's' ? notice->subject : notice->detail;

    if (figure >= ARRAY_COUNT(notice->figures)) {
        buffer_append_text(text, value ? value : "");
    } else if (name[1] == '|') {
        const char *words = notice->figures[figure] == 1 ? name + 2 : strchr(name + 2, '|') + 1;

        buffer_append(text, words, strcspn(words, "|}"));
    } else {
        buffer_printf(text, "%" PRIu64, notice->figures[figure]);
    }
}

int notices_add(struct notices *notices, const struct notice *notice)
{
    struct buffer text = {0};
    const char *rest = notice->kind->wording;

    for (const char *brace; (brace = strchr(rest, '{')); rest = strchr(brace, '}') + 1) {
        buffer_append(&text, rest, (size_t)(brace - rest));
        fill_in(&text, notice, brace + 1);
    }
    buffer_append_text(&text, rest);

    struct worded_notice worded = {notice->kind, notice->kind->topic, (char *)notice->subject,
                                   (char *)buffer_text(&text)};
    int result = text.failed ? -ENOMEM : notices_add_worded(notices, &worded);
    buffer_free(&text);
    return result;
}

int notices_add_all(struct notices *notices, const struct notices *others)
{
    vec_for_each(notice, &others->list)
        if (notices_add_worded(notices, notice))
            return -ENOMEM;
    return 0;
}

int notices_add_text(struct notices *notices, const char *format, ...)
{
    struct worded_notice notice = {0};
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&notice.text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return -ENOMEM;

    int result = notices_add_worded(notices, &notice);
    free(notice.text);
    return result;
}

int notices_take_text(struct notices *notices, struct buffer *text)
{
    int result = text->failed ? -ENOMEM : notices_add_text(notices, "%s", buffer_text(text));

    buffer_free(text);
    return result;
}

bool notices_have(const struct notices *notices, const struct notice_kind *kind)
{
    vec_for_each(notice, &notices->list)
        if (notice->kind == kind)
            return true;
    return false;
}

bool notices_have_topic(const struct notices *notices, enum notice_topic topic)
{
    vec_for_each(notice, &notices->list)
        if (notice->topic == topic)
            return true;
    return false;
}

void notices_withdraw(struct notices *notices, enum notice_topic topic, const char *subject)
{
    size_t kept = 0;

    vec_for_each(notice, &notices->list) {
        if (notice->topic == topic &&
            (!subject || (notice->subject && strcmp(notice->subject, subject) == 0)))
            free_notice(notice);
        else
            notices->list.items[kept++] = *notice;
    }
    notices->list.count = kept;
}

void notices_free(struct notices *notices)
{
    vec_for_each(notice, &notices->list)
        free_notice(notice);
    vec_free(&notices->list);
}
