// Drives a session as an interactive front end would. Usage: stepper STEPS resume|interrupt ARG...
// It prints a line at each pause and one at the end. The arguments are those of diverge.
#include "cli.h"
#include "session/session.h"

#include <string.h>

static struct session_status run_until_still(struct session *session)
{
	struct session_status status;
	do {
		session_poll(session, NULL, 0, -1);
		session_dispatch(session);
		status = session_status(session);
	} while (status.state != SESSION_PAUSED && status.state != SESSION_ENDED);
	return status;
}

int main(int argc, char **argv)
{
	struct cli cli;
	struct session *session;
	if (argc < 4 || cli_init(&cli, argv + 2) || session_create(&cli.session, &session))
		return EXIT_FAILURE;
	session_run_to(session, GOAL_KERNEL);
	for (long steps = strtol(argv[1], NULL, 10); steps > 0; steps--) {
		struct session_status status = run_until_still(session);
		printf("paused before %lld %s\n", (long long)status.launch, status.kernel);
		fflush(stdout);
		if (steps > 1)
			session_run_to(session, GOAL_KERNEL);
	}
	if (strcmp(argv[2], "resume") == 0)
		session_run_to(session, GOAL_END);
	else
		session_interrupt(session, 0);
	bool ended = run_until_still(session).state == SESSION_ENDED;
	const struct report *report = session_report(session);
	printf("%s: %s\n", report ? verdict_name(report->verdict) : "",
	       session_trouble(session) ? session_trouble(session) : "no trouble");
	session_destroy(session);
	cli_deinit(&cli);
	return ended ? EXIT_SUCCESS : EXIT_FAILURE;
}
