#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool write_all(int fd, slice bytes, const char *label, failure *why) {
    while (bytes.size) {
        ssize_t written = write(fd, bytes.data, bytes.size);
        // Some callers hand over a standard output that does not block.
        if (written < 0 && errno == EAGAIN && poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1) > 0)
            continue;
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) return fail_system(why, "cannot write to %s", label);
        bytes = (slice){bytes.data + written, bytes.size - (size_t)written};
    }
    return true;
}

static bool put(output *out, slice bytes, failure *why) {
    out->size += (int64_t)bytes.size;
    return write_all(out->fd, bytes, out->label, why);
}

static bool start_member(output *out, failure *why) {
    return out->size > 0 || put(out, gzip_header(), why);
}

bool output_write(output *out, const payload *piece, failure *why) {
    out->rows += (int64_t)piece->rows;
    if (!out->gzip) return put(out, buffer_from(&piece->plain, 0), why);
    gzip_add(&out->member, piece);
    return start_member(out, why) && put(out, buffer_from(&piece->packed, 0), why);
}

bool output_end(output *out, failure *why) {
    if (!out->gzip) return true;
    char trailer[GZIP_TRAILER_SIZE];
    gzip_trailer(&out->member, trailer);
    return start_member(out, why) && put(out, (slice){trailer, sizeof trailer}, why);
}

int open_scratch_file(failure *why) {
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder) folder = "/tmp";
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/tdetl-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        fail_system(why, "cannot make a temporary file in %s (set TMPDIR to another folder)", folder);
    else
        unlink(path);
    return fd;
}
