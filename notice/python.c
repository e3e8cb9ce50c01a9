#include "notice/python.h"

const struct notice_kind notice_python_unknown = {
    .wording = "Python {subject} shows only native frames: Python frames are read from the usual "
               "builds of CPython 3.{0} to 3.{1}",
};

const struct notice_kind notice_python_unreadable = {
    .wording = "Python frames are missing: {detail}; record with --sampler timer to get them",
};

const struct notice_kind notice_python_not_in_perf_data = {
    .wording = "perf.data holds no Python frames; record with pmcprof record to get them",
};

/* Every process has a few such samples, from before its interpreter is found. */
#define USUAL_MISSING_SAMPLES 5
#define USUAL_MISSING_PERCENT 1

struct notice notice_of_missing_python_frames(uint64_t samples, uint64_t unread,
                                              uint64_t mismatched)
{
    static const char wording[] =
        "of {0} {0|sample|samples} in Python, some show only native frames: {1} could not be read, "
        "as at a process's start, and {2} had frames that were being changed or did not match the "
        "native stack";
    static const struct notice_kind many = {wording, TOPIC_GENERAL}, few = {wording, TOPIC_MINOR};
    uint64_t missing = unread + mismatched;
    bool is_usual =
        missing <= USUAL_MISSING_SAMPLES || 100 * missing <= USUAL_MISSING_PERCENT * samples;

    return (struct notice){is_usual ? &few : &many, .figures = {samples, unread, mismatched}};
}
