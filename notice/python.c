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

const struct notice_kind notice_python_frames_missing = {
    .wording = "of {0} samples in Python, some show only native frames: {1} could not be read, as "
               "at a process's start, and {2} had frames that were being changed or did not match "
               "the native stack",
};
