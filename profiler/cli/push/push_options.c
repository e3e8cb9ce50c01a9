#include "profiler/cli/push/push_options.h"

bool push_options_take(int option, const char *value, struct push_options *options)
{
    struct error error;

    switch (option) {
    case OPTION_PUSH:
        options->store.url = value;
        return true;
    case OPTION_LABEL:
        return cli_succeeded(labels_add(&options->labels, value, &error), &error);
    case OPTION_CREDENTIALS:
        options->store.credentials_path = value;
        return true;
    case OPTION_TENANT:
        options->store.tenant = value;
        return true;
    default:
        return false;
    }
}

void push_options_free(struct push_options *options)
{
    vec_free(&options->labels.list);
}
