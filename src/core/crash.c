#include "core/crash.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static _Thread_local const char *volatile explanation;
static struct sigaction earlier;

static void on_crash(int number) {
    const char *note = explanation;
    if (note) {
        (void)!write(STDERR_FILENO, note, strlen(note));
        _exit(1);
    }
    // Any other crash takes its course, to a core dump or a sanitizer's report.
    sigaction(number, &earlier, NULL);
    if (earlier.sa_handler == SIG_DFL) (void)raise(number);
}

void crash_watch(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_ONSTACK}, &earlier);
}

void crash_explain(const char *note) {
    explanation = note;
}
