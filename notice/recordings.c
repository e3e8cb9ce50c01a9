#include "notice/recordings.h"

const struct notice_kind notice_damaged_magic = {
    .wording = "{subject} is damaged in its first bytes",
};

const struct notice_kind notice_one_build_id_for_several = {
    .wording = "names in {subject} may be wrong: several files ran under that path, and perf noted "
               "one build id; record with --buildid-mmap",
};

const struct notice_kind notice_records_skipped = {
    .wording = "{subject}: {detail} ({0})",
};

const struct notice_kind notice_perf_data_damaged = {
    .wording = "{detail}; showing the {0} {0|sample|samples} that can be read",
};

const struct notice_kind notice_still_growing = {
    .wording = "{subject} is still being written: this is what it holds so far",
};

const struct notice_kind notice_cut_short = {
    .wording = "{subject} is cut short (the recorder was killed, the disk filled or a copy broke "
               "off): its last samples, and lines and inlined calls, may be missing",
};

const struct notice_kind notice_bytes_after_end = {
    .wording = "{subject} has more bytes after its end, which were ignored; to merge recordings, "
               "give each its own -i",
};

const struct notice_kind notice_newer_chunks = {
    .wording = "{subject} has {0} {0|chunk|chunks} of a kind that only a newer pmcprof reads; "
               "{0|it was|they were} skipped",
};

const struct notice_kind notice_damaged = {
    .wording = "{subject} is damaged: {0} of its {1} {1|sample|samples} {0|is|are} "
               "missing{detail}; copy it again if there is another copy",
};

const struct notice_kind notice_damaged_uncounted = {
    .wording = "{subject} is damaged: an unknown number of samples may be missing{detail}; copy it "
               "again if there is another copy",
};
