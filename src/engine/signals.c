#include "engine/signals.h"

#include "core/memory.h"
#include "engine/thread.h"

#include <errno.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static volatile sig_atomic_t received;
static void (*notify)(void);

static void give_up(int number) {
    (void)number;
    static const char note[] = "\nerror: interrupted; the next run removes anything that was left behind\n";
    (void)!write(STDERR_FILENO, note, sizeof note - 1);
    _exit(128 + received);
}

static void handle(int number, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

static void on_stop(int number) {
    static const struct itimerval time_to_clean_up = {.it_value = {.tv_sec = 1, .tv_usec = 850000}};
    if (received) give_up(number);
    int saved = errno;
    received = number;
    handle(SIGALRM, give_up);
    setitimer(ITIMER_REAL, &time_to_clean_up, NULL);
    notify();
    wake_main();
    errno = saved;
}

// Unlike SIG_IGN, a handler is not passed on to the programs that a recipe starts.
static void ignore(int number) {
    (void)number;
}

void signals_install(void (*on_signal)(void)) {
    notify = on_signal;
    handle(SIGPIPE, ignore);
    handle(SIGXFSZ, ignore);
    handle(SIGINT, on_stop);
    handle(SIGTERM, on_stop);
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN) handle(SIGHUP, on_stop); // as under nohup
}

int signals_received(void) {
    return received;
}
