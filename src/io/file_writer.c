#include "io/file_writer.h"

#include "core/memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    writer_stage writer;
    output output;
    char path[PATH_MAX], folder[PATH_MAX];
    char draft[PATH_MAX + NAME_MAX + 32]; // empty for a direct write, and once published
    int64_t flushed;
} file_writer;

enum { WRITE_BACK_STEP = 8 << 20 };

static bool write_batch(stage *self, batch *b, failure *why) {
    file_writer *file = (file_writer *)self;
    if (!output_write(&file->output, &b->payload, why)) return false;
    file->writer.rows = file->output.rows;
    file->writer.bytes = file->output.size;
    if (*file->draft && file->output.size - file->flushed >= WRITE_BACK_STEP) {
        // Starts the disk early, so that the closing fsync has little left to wait for.
        (void)sync_file_range(file->output.fd, file->flushed, 0, SYNC_FILE_RANGE_WRITE);
        file->flushed = file->output.size;
    }
    return true;
}

static void release(stage *self) {
    file_writer *file = (file_writer *)self;
    if (*file->draft) unlink(file->draft);
    if (file->output.fd >= 0) close(file->output.fd);
}

// A live run holds a lock on its draft, so one that can be locked was left by a dead run.
static void remove_dead_drafts(const char *folder, const char *prefix) {
    DIR *listing = opendir(folder);
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0) continue;
        int fd = openat(dirfd(listing), entry->d_name, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
        if (fd < 0) continue;
        if (flock(fd, LOCK_EX | LOCK_NB) == 0) unlinkat(dirfd(listing), entry->d_name, 0);
        close(fd);
    }
    closedir(listing);
}

static int open_draft(file_writer *file, bool private_mode, const struct stat *existing) {
    const char *slash = strrchr(file->path, '/');
    int folder_size = slash ? (int)(slash - file->path) + 1 : 0;
    (void)snprintf(file->folder, sizeof file->folder, "%.*s.", folder_size, file->path);
    char prefix[NAME_MAX];
    (void)snprintf(prefix, sizeof prefix, ".%.200s.tdetl-", file->path + folder_size);
    remove_dead_drafts(file->folder, prefix);

    unsigned long long token;
    if (getrandom(&token, sizeof token, 0) < 0) return -1;
    (void)snprintf(file->draft, sizeof file->draft, "%.*s%s%016llx", folder_size, file->path, prefix, token);
    int fd =
        open(file->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, private_mode || existing ? 0600 : 0666);
    if (fd < 0) return -1;
    (void)flock(fd, LOCK_EX);
    if (existing && fchown(fd, (uid_t)-1, existing->st_gid) == 0) (void)fchmod(fd, existing->st_mode & 0777U);
    return fd;
}

static int open_target(file_writer *file, const file_settings *settings) {
    if (strcmp(settings->path, "-") == 0) {
        (void)fflush(stdout);
        strcpy(file->path, "standard output"); // NOLINT(*insecureAPI.strcpy): a short constant
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    }
    struct stat existing;
    bool exists = stat(settings->path, &existing) == 0, direct = exists && !S_ISREG(existing.st_mode);
    // Replacing a link's target keeps the link.
    if (direct || !realpath(settings->path, file->path))
        (void)snprintf(file->path, sizeof file->path, "%s", settings->path);
    if (direct) return open(file->path, O_WRONLY | O_CLOEXEC);
    return open_draft(file, settings->private_mode, exists ? &existing : NULL);
}

static bool write_preamble(file_writer *file, slice preamble, failure *why) {
    payload piece = {0};
    buffer_append(&piece.plain, preamble.data, preamble.size);
    bool written =
        (!file->output.gzip || gzip_compress(&piece, -1, why)) && output_write(&file->output, &piece, why);
    buffer_free(&piece.plain);
    buffer_free(&piece.packed);
    return written;
}

writer_stage *file_writer_open(const file_settings *settings, failure *why) {
    file_writer *file = memory_zeroed(1, sizeof *file);
    file->writer.stage = (stage){.order = RUN_IN_ORDER, .run = write_batch, .release = release};
    file->output = (output){.fd = open_target(file, settings), .label = file->path, .gzip = settings->gzip};
    if (file->output.fd < 0)
        fail_system(why, "cannot write to %s", settings->path);
    else if (write_preamble(file, settings->preamble, why))
        return &file->writer;
    stage_free(&file->writer.stage);
    return NULL;
}

bool file_writer_finish(writer_stage *writer, failure *why) {
    file_writer *file = (file_writer *)writer;
    if (!output_end(&file->output, why)) return false;
    writer->bytes = file->output.size;
    return !*file->draft || fsync(file->output.fd) == 0 || fail_system(why, "cannot write to %s", file->path);
}

bool file_writer_publish(writer_stage *writer, failure *why) {
    file_writer *file = (file_writer *)writer;
    if (!*file->draft) return true;
    if (rename(file->draft, file->path) != 0) return fail_system(why, "cannot replace %s", file->path);
    *file->draft = '\0';
    int folder = open(file->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        (void)fsync(folder);
        close(folder);
    }
    return true;
}
