// Preloaded into tdetl, to bring about a fault at an exact point. tests/support/faulty_libc.lua sets it
// up.
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static long number_in(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

// Kills the process once FAULT_KILL_AFTER of the calls listed in FAULT_KILL_CALLS have returned, in any
// thread. The last of them first hangs for FAULT_KILL_DELAY milliseconds.
static ssize_t step(const char *call, ssize_t result) {
    static atomic_long steps;
    const char *calls = getenv("FAULT_KILL_CALLS");
    if (!calls || !strstr(calls, call) || ++steps != number_in("FAULT_KILL_AFTER")) return result;
    usleep((useconds_t)number_in("FAULT_KILL_DELAY") * 1000);
    kill(getpid(), SIGKILL);
    return result;
}

// The files below FAULT_FULL_FOLDER take FAULT_ROOM bytes between them, and no more.
static bool is_full(int fd, size_t size) {
    static atomic_long written;
    const char *folder = getenv("FAULT_FULL_FOLDER");
    if (!folder) return false;
    char link[32], path[PATH_MAX] = "";
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || strncmp(path, folder, strlen(folder)) != 0) return false;
    if (atomic_fetch_add(&written, (long)size) + (long)size <= number_in("FAULT_ROOM")) return false;
    errno = ENOSPC;
    return true;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones
ssize_t write(int fd, const void *data, size_t size) {
    return is_full(fd, size) ? -1 : REAL(write)(fd, data, size);
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset) {
    return is_full(fd, size) ? -1 : REAL(pwrite64)(fd, data, size, offset);
}

ssize_t send(int fd, const void *data, size_t size, int flags) {
    return step("send", REAL(send)(fd, data, size, flags));
}

int fsync(int fd) {
    return (int)step("fsync", REAL(fsync)(fd));
}

int fdatasync(int fd) {
    return (int)step("fdatasync", REAL(fdatasync)(fd));
}

int rename(const char *from, const char *to) {
    return (int)step("rename", REAL(rename)(from, to));
}

int unlink(const char *path) {
    return (int)step("unlink", REAL(unlink)(path));
}

int unlinkat(int folder, const char *path, int flags) {
    return (int)step("unlink", REAL(unlinkat)(folder, path, flags));
}

#ifndef SANITIZED // a sanitizer must see every allocation first
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): dlsym itself allocates
void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

// Refuses allocation number FAULT_ALLOCATION among those of at least FAULT_BYTES, and says so.
static bool is_refused(size_t size) {
    static atomic_long allocations;
    if (size < 1024 || size < (size_t)number_in("FAULT_BYTES")) return false;
    if (++allocations != number_in("FAULT_ALLOCATION")) return false;
    (void)fputs("[allocation refused]\n", stderr);
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) {
    return is_refused(size) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return is_refused(count * size) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size) {
    return is_refused(size) ? NULL : __libc_realloc(block, size);
}

void *reallocarray(void *block, size_t count, size_t size) {
    return realloc(block, count * size);
}
#endif
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
