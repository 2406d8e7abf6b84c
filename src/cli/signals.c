#include "cli/signals.h"

#include <signal.h>

static hr_job *_Atomic running_job;
static volatile sig_atomic_t caught_signal;
static atomic_bool stopped;

const hr_context until_signal = {.stop = &stopped};

static void on_signal(int number)
{
    caught_signal = number;
    stopped = true;
    if (running_job)
        hr_job_cancel(running_job); /* NOLINT(bugprone-signal-handler): it only sets an atomic flag */
}

/* A second Ctrl-C ends the process at once, for a user who will not wait for the clean-up. A signal that our parent
 * had us ignore, as nohup does, stays ignored. */
void signals_catch(void)
{
    struct sigaction stop = {.sa_handler = on_signal}, hangup;
    sigaction(SIGTERM, &stop, NULL);
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &stop, NULL);
    stop.sa_flags = (int)SA_RESETHAND;
    sigaction(SIGINT, &stop, NULL);
    signal(SIGPIPE, SIG_IGN);
}

void signals_catch_quit(void)
{
    sigaction(SIGQUIT, &(struct sigaction){.sa_handler = on_signal}, NULL);
}

int signals_caught(void)
{
    return caught_signal;
}

hr_status signals_run_job(hr_job *job, hr_command command, hr_error *err)
{
    running_job = job;
    if (stopped)
        hr_job_cancel(job);
    hr_status status = hr_job_run(job, command, err);
    running_job = NULL;
    return status;
}
