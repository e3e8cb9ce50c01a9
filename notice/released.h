/* Notices as recordings hold them. Release 1.0 stored only their text, and no topic. */
#ifndef PMC_NOTICE_RELEASED_H
#define PMC_NOTICE_RELEASED_H

#include "notice/notices.h"

/* Adds the text, with the topic and the subject that release 1.0 meant by it. 0 or -ENOMEM. */
int notices_add_released(struct notices *notices, const char *text);

#endif
