// Where a session is, as a structure and in words.
#include "session/state.h"

#include "report/words.h"

struct session_status tracee_status(const struct tracee *tracee)
{
	struct session_status status = tracee->position;
	status.state = tracee->session->state;
	status.process = tracee->number;
	status.rank = tracee->is_child ? tracee->joining.rank : -1;
	status.activity = tracee->compiling ? ACTIVITY_COMPILING : ACTIVITY_SCRIPT;
	status.comparing = tracee->comparing;
	if (tracee->task == TASK_RUN_EAGERLY || tracee_is_finding_line(tracee)) {
		status.activity = tracee->task == TASK_RUN_EAGERLY ? ACTIVITY_SECOND_RUN
								   : ACTIVITY_FINDING_LINE;
		return status;
	}
	if (tracee->real_pass.running) {
		status.activity = ACTIVITY_REAL_PASS;
		status.launch = tracee->real_pass.launch;
	} else if (tracee->examination || (tracee->paused && status.state == SESSION_PAUSED)) {
		status.activity = ACTIVITY_EXAMINING;
	} else {
		return status;
	}
	status.kernel = phase_kernel(tracee->phase, status.launch);
	status.reason = tracee->pause.reason;
	return status;
}

static bool is_busy(const struct tracee *tracee)
{
	return tracee_is_finding_line(tracee) ||
	       (!tracee->gone && tracee_status(tracee).activity != ACTIVITY_SCRIPT);
}

struct tracee *session_focus(const struct session *session)
{
	if (session->paused)
		return session->paused;
	if (!is_busy(session->script))
		foreach_child (child, session)
			if (is_busy(child))
				return child;
	return session->script;
}

struct session_status session_status(const struct session *session)
{
	return tracee_status(session_focus(session));
}

char *session_activity_in_words(const struct session_status *status)
{
	switch (status->activity) {
	case ACTIVITY_SCRIPT:
		return xstrdup("outside compiled code");
	case ACTIVITY_COMPILING:
		return xstrdup("while compiling");
	case ACTIVITY_SECOND_RUN:
		return xstrdup("in the run with compilation off");
	case ACTIVITY_FINDING_LINE:
		return xstrdup("after its crash");
	case ACTIVITY_REAL_PASS:
	case ACTIVITY_EXAMINING:
		break;
	}
	return xasprintf("%s %s%sgraph %lld, call %lld",
			 status->activity == ACTIVITY_EXAMINING ? "while diverge examined" : "in",
			 status->kernel ? status->kernel : "", status->kernel ? " of " : "",
			 (long long)status->graph, (long long)status->call);
}

static char *doing_in_words(const struct session_status *status)
{
	if (status->state == SESSION_STARTING || status->state == SESSION_STOPPING)
		return xstrdup(status->state == SESSION_STARTING ? "starting"
								 : "stopping the script");
	if (status->activity == ACTIVITY_SCRIPT && status->comparing)
		return xstrdup("comparing a call with your own Python");
	if (status->activity == ACTIVITY_SCRIPT || status->activity == ACTIVITY_COMPILING)
		return xstrdup(status->activity == ACTIVITY_SCRIPT ? "running the script"
								   : "compiling");
	if (status->activity == ACTIVITY_FINDING_LINE)
		return xstrdup("finding the line that crashed");
	if (status->activity == ACTIVITY_SECOND_RUN)
		return xstrdup("running the script again, with compilation off");
	auto_free char *call =
		xasprintf("graph %lld, call %lld%s", (long long)status->graph,
			  (long long)status->call, status->backward ? ", backward" : "");
	auto_free char *name = kernel_in_brief(status->kernel ? status->kernel : "");
	auto_free char *kernel = xasprintf("kernel %lld of %zu, %s", (long long)status->launch + 1,
					   status->n_launches, name);
	if (status->state != SESSION_PAUSED)
		return xasprintf("%s %s%s%s",
				 status->activity == ACTIVITY_EXAMINING ? "examining" : "running",
				 call, status->kernel ? ": " : "", status->kernel ? kernel : "");
	return xasprintf("paused %s %s%s%s", status->kernel ? "before" : "after",
			 status->kernel ? kernel : call, status->reason ? ": " : "",
			 status->reason ? status->reason : "");
}

char *session_status_in_words(const struct session_status *status)
{
	auto_free char *doing = doing_in_words(status);
	if (status->process == PROCESS_SCRIPT || status->state == SESSION_STOPPING)
		return take(doing);
	auto_free char *name = process_in_words(status->process, "", status->rank);
	return xasprintf("%s: %s", name, doing);
}
