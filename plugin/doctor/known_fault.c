// Runs a known fault through one backend, from end to end.
#include "doctor/doctor.h"

#include "process/script.h"
#include "rerun/rerun.h"
#include "session/batch.h"
#include "util/clock.h"
#include "util/scratch.h"
#include "util/text.h"

#include <string.h>

enum {
	PATIENCE_MS = 180000,
	TICK_MS = 100,
};

// False if it has ended, or takes too long, before the debugger is at rest on the device.
static bool wait_for_device(struct rerun *rerun)
{
	for (int64_t deadline = clock_ms() + PATIENCE_MS;
	     rerun_is_running(rerun) && clock_ms() < deadline;) {
		const struct device *device = rerun_status(rerun).device;
		if (device && device_view(device).state == DEVICE_STOPPED)
			return true;
		struct pollfd fds[RERUN_FDS];
		rerun_pollfds(rerun, fds);
		poll(fds, RERUN_FDS, TICK_MS);
		rerun_dispatch(rerun);
	}
	return false;
}

static void try_stepping(struct doctor *doctor, struct rerun *rerun, bool stopped)
{
	const struct device *device = rerun_status(rerun).device;
	size_t first = device_view(device).line;
	rerun_next_line(rerun);
	bool stepped = stopped && wait_for_device(rerun);
	struct device_view view = device_view(device);
	if (stepped && view.reads_work)
		doctor_say(doctor, HEALTH_OK, "device stops",
			   "stepped from line %zu to line %zu; %s", first, view.line, view.note);
	else
		doctor_say(doctor, HEALTH_NOTE, "device stops",
			   "%s. Everything else works without them.",
			   view.state == DEVICE_ENDED || stepped ? view.note
								 : "cuda-gdb does not answer");
}

static void try_element(struct doctor *doctor, const char *capture, const struct report *report)
{
	const struct tensor_record *sum = list_at(report->tensors, report->tensors.count - 1);
	struct rerun *rerun = NULL;
	auto_error struct error *err =
		!sum ? error_format("the capture has no tensor")
		     : rerun_create(
			       &(struct rerun_target){ capture, report, sum, sum->elements - 1 },
			       doctor->options->python, doctor->options->debugger, &rerun);
	bool stopped = !err && wait_for_device(rerun);
	struct rerun_status status =
		err ? (struct rerun_status){ .ending = err->message } : rerun_status(rerun);
	if (status.block && status.block->count) {
		doctor_say(doctor, HEALTH_OK, "element", "block %lld writes the last",
			   (long long)status.block->items[0]);
		try_stepping(doctor, rerun, stopped);
	} else {
		doctor_say(doctor, HEALTH_FAILED, "element", "its block was not found: %s",
			   status.ending ? status.ending : "the kernel did not finish");
	}
	rerun_destroy(rerun);
}

static bool judge(struct doctor *doctor, struct session *session, const char *subject)
{
	const struct report *report = session_report(session);
	const char *trouble = session_trouble(session);
	if (!trouble && report && report->verdict == VERDICT_MISCOMPILE &&
	    strcmp(place_or_nowhere(report->culprit)->op, "relu") == 0) {
		doctor_say(doctor, HEALTH_OK, subject,
			   "a known fault was located in a fused kernel");
		return true;
	}
	doctor->interrupted =
		trouble && strncmp(trouble, "interrupted", strlen("interrupted")) == 0;
	auto_buffer struct buffer output = { 0 };
	session_take_output(session, &output);
	struct lines lines;
	lines_init(&lines, buffer_text(&output));
	const char *why = report && report->unchecked.count ? report->unchecked.items[0].why : "";
	doctor_say(doctor, HEALTH_FAILED, subject, "a known fault was not located: %s%s%s",
		   trouble ? trouble : why, lines.count ? ". It ended with: " : "",
		   lines.count ? lines.items[lines.count - 1] : "");
	lines_deinit(&lines);
	return false;
}

static struct error *try_in(struct doctor *doctor, const char *backend, const char *subject,
			    const char *folder)
{
	auto_free char *script = NULL;
	TRY(script_find_own("doctor/known_fault.py", &script));
	struct session_options options = *doctor->options;
	options.target = script;
	options.arguments = (char *const[]){ (char *)backend, NULL };
	options.capture.path = folder;
	options.own_terminal = true;
	options.virtual_gpu &= strcmp(backend, "cpu") != 0;
	struct session *session;
	TRY(session_create(&options, &session));
	batch_run(session);
	if (judge(doctor, session, subject) && strcmp(backend, "cpu") != 0)
		try_element(doctor, folder, session_report(session));
	session_destroy(session);
	return NULL;
}

void doctor_try_backend(struct doctor *doctor, const char *backend)
{
	const char *subject = strcmp(backend, "cpu") == 0    ? "C++ kernels"
			      : doctor->options->virtual_gpu ? "virtual GPU"
							     : "Triton kernels";
	auto_free char *folder = NULL;
	auto_error struct error *err = scratch_make("doctor", &folder);
	if (!err)
		err = try_in(doctor, backend, subject, folder);
	if (err)
		doctor_say(doctor, HEALTH_FAILED, subject, "%s", err->message);
	scratch_remove(folder);
}
