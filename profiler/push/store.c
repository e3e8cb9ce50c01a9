#include "profiler/push/store.h"

#if HAVE_CURL

#include <curl/curl.h>
#include <dlfcn.h>
#include <inttypes.h>

#include "internal/buffer.h"
#include "internal/clock.h"

#define CONNECT_SECONDS 10L
#define STALL_SECONDS 30L
#define REQUEST_SECONDS 300L
#define LONGEST_CREDENTIALS 8192
#define INGEST_PATH "/ingest"

/* libcurl brings some thirty libraries with it, so only a process that uploads loads it. */
// clang-format off
#define CURL_CALLS(X)                                                                         \
    X(easy_init) X(easy_cleanup) X(easy_reset) X(easy_setopt) X(easy_perform) X(easy_getinfo) \
    X(easy_strerror) X(slist_append) X(slist_free_all) X(free) X(url) X(url_dup) X(url_set)   \
    X(url_get) X(url_cleanup)
// clang-format on

static struct {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    CURL_CALLS(DECLARE)
} curl;

struct store {
    const struct store_options *options;
    CURL *connection;
    CURLU *ingest_url;
    char *name;
    char *url_password; /* or NULL */
    struct curl_slist *headers;
    char credentials[LONGEST_CREDENTIALS + 1];
    char answer[400]; /* the start of the last answer's body */
    char failure[CURL_ERROR_SIZE];
    uint64_t retry_after;
};

static int load_curl(struct error *error)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    bool complete = library;

#define LOAD(name) complete = complete && (curl.name = dlsym(library, "curl_" #name));
    CURL_CALLS(LOAD)
    if (complete)
        return 0;
    return error_set(error, ENOENT, "uploading needs libcurl 7.66 or later (%s); install libcurl4",
                     dlerror());
}

static int read_credentials(struct store *store, struct error *error)
{
    const char *path = store->options->credentials_path, *variable = getenv(CREDENTIALS_VARIABLE);
    char *text = store->credentials;

    if (!path) {
        snprintf(text, sizeof(store->credentials), "%s", variable ? variable : "");
    } else {
        FILE *file = fopen(path, "re");
        size_t size = file ? fread(text, 1, LONGEST_CREDENTIALS, file) : 0;
        int cause = !file || ferror(file) ? errno : 0;

        text[size] = 0;
        if (file)
            fclose(file);
        if (cause)
            return error_set(error, EACCES, "cannot read the credentials in %s: %s", path,
                             strerror(cause));
    }

    size_t length = strlen(text);
    bool is_too_long = length == LONGEST_CREDENTIALS;
    while (length && strchr(" \t\r\n", text[length - 1]))
        text[--length] = 0;
    if (is_too_long || strpbrk(text, "\r\n") || (path && !length))
        return error_set(error, EACCES, "%s must hold one line: USER:PASSWORD, or a token",
                         path ? path : CREDENTIALS_VARIABLE);
    return 0;
}

static int add_ingest_path(CURLU *url)
{
    struct buffer full = {0};
    char *path = NULL;

    if (curl.url_get(url, CURLUPART_PATH, &path, 0))
        return -ENOMEM;

    size_t length = strlen(path), ending = strlen(INGEST_PATH);
    while (length && path[length - 1] == '/')
        length--;
    if (length >= ending && strncmp(path + length - ending, INGEST_PATH, ending) == 0)
        length -= ending;
    buffer_printf(&full, "%.*s" INGEST_PATH, (int)length, path);
    curl.free(path);

    bool failed = full.failed || curl.url_set(url, CURLUPART_PATH, buffer_text(&full), 0);
    buffer_free(&full);
    return failed ? -ENOMEM : 0;
}

static int choose_name(struct store *store)
{
    static const CURLUPart secret[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY,
                                       CURLUPART_FRAGMENT};
    CURLU *shown = curl.url_dup(store->ingest_url);

    if (!shown)
        return -ENOMEM;
    curl.url_get(shown, CURLUPART_PASSWORD, &store->url_password, CURLU_URLDECODE);
    for (size_t i = 0; i < ARRAY_COUNT(secret); i++)
        curl.url_set(shown, secret[i], NULL, 0);
    curl.url_get(shown, CURLUPART_URL, &store->name, 0);
    curl.url_cleanup(shown);
    return store->name ? 0 : -ENOMEM;
}

static int add_header(struct store *store, const char *name, const char *value)
{
    struct buffer line = {0};

    buffer_printf(&line, "%s:%s%s", name, *value ? " " : "", value);

    struct curl_slist *longer =
        line.failed ? NULL : curl.slist_append(store->headers, buffer_text(&line));
    buffer_free(&line);
    store->headers = longer ? longer : store->headers;
    return longer ? 0 : -ENOMEM;
}

static int prepare(struct store *store, struct error *error)
{
    const char *url = store->options->url, *tenant = store->options->tenant;

    store->connection = curl.easy_init();
    store->ingest_url = curl.url();
    if (!store->connection || !store->ingest_url)
        return error_no_memory(error);
    /* The URL is not repeated, since it may hold a password. */
    if ((strncmp(url, "http://", 7) != 0 && strncmp(url, "https://", 8) != 0) ||
        curl.url_set(store->ingest_url, CURLUPART_URL, url, 0))
        return error_set(error, EINVAL,
                         "the store's URL is not valid; write it as http://HOST:4040 or "
                         "https://HOST");
    if (tenant && (!*tenant || strpbrk(tenant, "\r\n")))
        return error_set(error, EINVAL, "--tenant takes a name of one line");
    if (choose_name(store) || add_ingest_path(store->ingest_url) ||
        add_header(store, "Content-Type", "application/octet-stream") ||
        add_header(store, "Expect", "") || (tenant && add_header(store, "X-Scope-OrgID", tenant)))
        return error_no_memory(error);
    return read_credentials(store, error);
}

int store_open(const struct store_options *options, struct store **store, struct error *error)
{
    int result = load_curl(error);

    if (result < 0)
        return result;

    struct store *made = calloc(1, sizeof(*made));
    if (!made)
        return error_no_memory(error);
    made->options = options;
    result = prepare(made, error);
    if (result < 0)
        store_free(made);
    else
        *store = made;
    return result;
}

void store_free(struct store *store)
{
    if (!store)
        return;
    curl.easy_cleanup(store->connection);
    curl.url_cleanup(store->ingest_url);
    curl.slist_free_all(store->headers);
    curl.free(store->name);
    curl.free(store->url_password);
    free(store);
}

const char *store_name(const struct store *store)
{
    return store->name;
}

uint64_t store_retry_after(const struct store *store)
{
    return store->retry_after;
}

static size_t keep_answer(const char *bytes, size_t size, size_t count, void *context)
{
    struct store *store = context;
    size_t kept = strlen(store->answer), room = sizeof(store->answer) - kept;

    snprintf(store->answer + kept, room, "%.*s", (int)(size * count), bytes);
    return size * count;
}

static bool add_parameter(CURLU *url, const char *name, const char *value)
{
    struct buffer pair = {0};

    buffer_printf(&pair, "%s=%s", name, value);

    bool added = !pair.failed && !curl.url_set(url, CURLUPART_QUERY, buffer_text(&pair),
                                               CURLU_APPENDQUERY | CURLU_URLENCODE);
    buffer_free(&pair);
    return added;
}

static bool add_parameters(CURLU *url, const struct store_request *request)
{
    char from[24], until[24];

    snprintf(from, sizeof(from), "%" PRIu64, request->from);
    snprintf(until, sizeof(until), "%" PRIu64, request->until);
    return add_parameter(url, "name", request->name) && add_parameter(url, "format", "pprof") &&
           add_parameter(url, "spyName", "pmcprof") &&
           (!request->from ||
            (add_parameter(url, "from", from) && add_parameter(url, "until", until)));
}

/* Redirects are not followed: they could take the credentials and the profile elsewhere. */
static CURLcode post(struct store *store, CURLU *url, const struct store_request *request)
{
    CURL *connection = store->connection;
    const char *authorities = getenv("SSL_CERT_FILE");
    CURLcode code = CURLE_OK;

#define SET(option, value) (code = code ? code : curl.easy_setopt(connection, option, value))
    SET(CURLOPT_CURLU, url);
    SET(CURLOPT_USERAGENT, "pmcprof/" PMCPROF_VERSION);
    SET(CURLOPT_HTTPHEADER, store->headers);
    SET(CURLOPT_POSTFIELDS, request->body);
    SET(CURLOPT_POSTFIELDSIZE, (long)request->size);
    SET(CURLOPT_WRITEFUNCTION, keep_answer);
    SET(CURLOPT_WRITEDATA, store);
    SET(CURLOPT_ERRORBUFFER, store->failure);
    SET(CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    SET(CURLOPT_LOW_SPEED_LIMIT, 1L);
    SET(CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
    SET(CURLOPT_TIMEOUT, REQUEST_SECONDS);
    if (authorities && *authorities)
        SET(CURLOPT_CAINFO, authorities);
    if (strchr(store->credentials, ':')) {
        SET(CURLOPT_USERPWD, store->credentials);
    } else if (*store->credentials) {
        SET(CURLOPT_XOAUTH2_BEARER, store->credentials);
        SET(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    }
    return code ? code : curl.easy_perform(connection);
}

/* Only its start is compared, since the answer is cut short. */
static bool quotes(const char *answer, const char *secret)
{
    char start[9];

    snprintf(start, sizeof(start), "%.8s", secret ? secret : "");
    return *start && strstr(answer, start);
}

/* A proxy's error page may repeat the request. */
static const char *harmless_answer(struct store *store)
{
    const char *colon = strchr(store->credentials, ':');

    store->answer[strcspn(store->answer, "\r\n")] = 0;
    if (quotes(store->answer, colon ? colon + 1 : store->credentials) ||
        quotes(store->answer, store->url_password) || quotes(store->answer, "Basic ") ||
        quotes(store->answer, "Bearer "))
        return "its answer is withheld, as it repeats the credentials";
    return *store->answer ? store->answer : "it gave no reason";
}

static int judge_status(struct store *store, long status, struct error *error)
{
    if (status / 100 == 2)
        return 0;
    if (status == 408 || status == 429 || status / 100 == 5)
        return error_set(error, EAGAIN, "%s is busy or down (HTTP %ld)", store->name, status);
    if (status == 401 || status == 403 || status == 407)
        return error_set(error, EACCES,
                         "%s denies access (HTTP %ld); give USER:PASSWORD or a token in "
                         "--credentials FILE or $" CREDENTIALS_VARIABLE ", and any --tenant",
                         store->name, status);
    if (status < 400 || status == 404 || status == 405)
        return error_set(error, EACCES, "%s has no ingest API (HTTP %ld); check the URL",
                         store->name, status);
    return error_set(error, EBADMSG, "%s refused it (HTTP %ld): %s", store->name, status,
                     harmless_answer(store));
}

static int judge_failure(const struct store *store, CURLcode code, struct error *error)
{
    const char *cause = *store->failure ? store->failure : curl.easy_strerror(code);

    if (code == CURLE_OUT_OF_MEMORY)
        return error_no_memory(error);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return error_set(error, EACCES,
                         "cannot trust %s: %s; name its certificate authority in $SSL_CERT_FILE",
                         store->name, cause);
    return error_set(error, EAGAIN, "cannot reach %s: %s", store->name, cause);
}

int store_send(struct store *store, const struct store_request *request, struct error *error)
{
    int result = read_credentials(store, error);

    if (result < 0)
        return result;

    CURLU *url = curl.url_dup(store->ingest_url);
    curl_off_t seconds = 0;
    long status = 0;

    store->answer[0] = store->failure[0] = 0;

    CURLcode code =
        url && add_parameters(url, request) ? post(store, url, request) : CURLE_OUT_OF_MEMORY;
    curl.easy_getinfo(store->connection, CURLINFO_RESPONSE_CODE, &status);
    curl.easy_getinfo(store->connection, CURLINFO_RETRY_AFTER, &seconds);
    store->retry_after = (uint64_t)(seconds < 0      ? 0
                                    : seconds < 3600 ? seconds
                                                     : 3600) *
                         NS_PER_SECOND;
    /* A status counts even if the rest of the answer was lost, or the profile would go twice. */
    result = status >= 200 ? judge_status(store, status, error) : judge_failure(store, code, error);
    curl.easy_reset(store->connection);
    curl.url_cleanup(url);
    return result;
}

#else

int store_open(const struct store_options *options, struct store **store, struct error *error)
{
    (void)options;
    (void)store;
    return error_set(error, ENOSYS,
                     "this pmcprof was built without libcurl; copy the recordings to a machine "
                     "with a full build, or install libcurl4-openssl-dev and build again");
}

void store_free(struct store *store)
{
    (void)store;
}

const char *store_name(const struct store *store)
{
    (void)store;
    return "";
}

int store_send(struct store *store, const struct store_request *request, struct error *error)
{
    (void)request;
    return store_open(NULL, &store, error);
}

uint64_t store_retry_after(const struct store *store)
{
    (void)store;
    return 0;
}

#endif
