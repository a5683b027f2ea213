#include "crash/crash.h"

#include "report/explain.h"
#include "examine/kernel_facts.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

bool crash_is_fault_signal(int status)
{
	int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
	       signal == SIGABRT;
}

// Consumes `finding`.
static void record(struct graphs *graphs, json_t *finding, const char *fault, const char *summary)
{
	json_object_set_new(finding, "fault", json_string(fault));
	json_object_set_new(finding, "summary", json_text(summary));
	explain_kernel_finding(finding);
	if (graphs->crashed)
		json_decref(finding);
	else
		capture_record(graphs->capture, "finding", finding);
	graphs->crashed = true;
}

void crash_record(struct graphs *graphs, const struct site *site, const char *fault,
		  const char *summary)
{
	json_t *finding = kernel_finding(graphs, "crash", site->launch);
	if (!field(finding, "kernel"))
		json_object_set_new(finding, "kernel",
				    json_text(site->library ? site->library : "a kernel"));
	kernel_finding_at_line(finding, graphs, site->launch, (size_t)site->line);
	json_object_set_new(finding, "inputs_saved", json_boolean(site->inputs_saved));
	auto_free char *whole = xasprintf("%s in %s.", summary, field_string(finding, "kernel"));
	record(graphs, finding, fault, whole);
}

void crash_record_on_device(struct graphs *graphs, const json_t *launch, const char *kernel,
			    const char *fault)
{
	auto_free char *summary = xasprintf(
		"the device faulted in %s: %s.%s", kernel, fault,
		strcasestr(fault, "assert")
			? " That is usually an index out of range, which eager would refuse too."
			: "");
	json_t *finding = kernel_finding(graphs, "crash", launch);
	json_object_set_new(finding, "kernel", json_text(kernel));
	record(graphs, finding, "device", summary);
}
