/* A client of Pyroscope's ingest API. No message of its holds a credential. */
#ifndef PMC_PUSH_STORE_H
#define PMC_PUSH_STORE_H

#include <stddef.h>
#include <stdint.h>

#include "internal/error.h"

/* Holds USER:PASSWORD or a bearer token, as a credentials file does. */
#define CREDENTIALS_VARIABLE "PMCPROF_PUSH_CREDENTIALS"

struct store_options {
    const char *url;
    const char *credentials_path; /* or NULL; read for each request, so that it may be renewed */
    const char *tenant;           /* or NULL */
};

struct store_request {
    const char *name;     /* "SERVICE{KEY=VALUE,...}" */
    uint64_t from, until; /* seconds since 1970; 0 when unknown */
    const char *body;
    size_t size;
};

struct store;

/* Loads libcurl, and checks the options, which it borrows. It does not connect. */
int store_open(const struct store_options *options, struct store **store, struct error *error);
void store_free(struct store *store);

/* The URL, without any user, password or query. */
const char *store_name(const struct store *store);

/*
 * Fails with -EAGAIN if the store is unreachable or busy, -EACCES if it will take nothing until a
 * setting is changed, and -EBADMSG if it will never take this profile.
 */
int store_send(struct store *store, const struct store_request *request, struct error *error);

/* The nanoseconds that the store asked us to wait in its last answer, or 0. */
uint64_t store_retry_after(const struct store *store);

#endif
