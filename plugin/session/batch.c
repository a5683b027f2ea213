#include "session/batch.h"

#include "util/clock.h"
#include "util/text.h"

#include <signal.h>
#include <string.h>

enum {
	REDRAW_MS = 50,
	// Without a terminal, diverge's own work gets a line each time it has gone on this long.
	LOG_EVERY_MS = 15000,
};

static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
static volatile sig_atomic_t caught;
static volatile sig_atomic_t from_terminal;

static void on_signal(int signal, siginfo_t *information, void *context)
{
	(void)context;
	from_terminal = information->si_code == SI_KERNEL;
	caught = signal;
}

static void catch_signals(struct sigaction *before)
{
	const struct sigaction action = { .sa_sigaction = on_signal,
					  .sa_flags = SA_SIGINFO | SA_RESTART };
	// Under nohup, a hang-up stays ignored.
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (sigaction(signals[i], NULL, &before[i]) == 0 && before[i].sa_handler != SIG_IGN)
			sigaction(signals[i], &action, NULL);
}

// NULL while the script itself is running, since it may print.
static char *progress_in_words(const struct session_status *status, int64_t began_ms)
{
	if (status->state != SESSION_RUNNING ||
	    (status->activity == ACTIVITY_SCRIPT && !status->comparing))
		return NULL;
	long long seconds = (clock_ms() - began_ms) / 1000;
	auto_free char *words = session_status_in_words(status);
	auto_free char *shown = text_printable(words);
	return xasprintf("diverge: [%lld:%02lld] %s", seconds / 60, seconds % 60, shown);
}

static void log_progress(const struct session_status *status, int64_t began_ms)
{
	static int64_t since_ms;
	if (!since_ms || (status->activity != ACTIVITY_EXAMINING && !status->comparing))
		since_ms = clock_ms();
	if (clock_ms() - since_ms < LOG_EVERY_MS)
		return;
	auto_free char *words = progress_in_words(status, began_ms);
	if (words)
		fprintf(stderr, "%s\n", words);
	since_ms = clock_ms();
}

// The line is drawn after the cursor, which then goes back, so that the script's own output,
// even half a line of it, is neither moved nor erased.
static void draw_progress(const struct session_status *status, int64_t began_ms)
{
	static bool drawn;
	static int64_t drawn_ms;
	auto_free char *words = progress_in_words(status, began_ms);
	if (words ? clock_ms() - drawn_ms < REDRAW_MS : !drawn)
		return;
	// Save the cursor, stop wrapping, erase to the end; write; wrap again, restore the cursor.
	fprintf(stderr, "\0337\033[?7l\033[K%s\033[?7h\0338", words ? words : "");
	drawn = words != NULL;
	drawn_ms = words ? clock_ms() : 0;
}

void batch_run(struct session *session)
{
	const char *terminal = getenv("TERM");
	int64_t began_ms = clock_ms();
	bool redraws = isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0;
	struct sigaction before[ARRAY_SIZE(signals)];
	catch_signals(before);
	for (bool ended = false; !ended;) {
		session_poll(session, NULL, 0, -1);
		if (caught) {
			// The terminal has already signalled the script.
			session_interrupt(session, from_terminal ? 0 : caught);
			caught = 0;
		}
		session_dispatch(session);
		struct session_status status = session_status(session);
		(redraws ? draw_progress : log_progress)(&status, began_ms);
		ended = status.state == SESSION_ENDED;
	}
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &before[i], NULL);
}
