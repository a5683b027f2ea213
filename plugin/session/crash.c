#include "session/crash.h"

#include "report/explain.h"
#include "session/kernel_facts.h"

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
static void record(struct catalog *catalog, json_t *finding, const char *fault, const char *summary)
{
	json_object_set_new(finding, "fault", json_string(fault));
	json_object_set_new(finding, "summary", json_text(summary));
	explain_kernel_finding(finding);
	if (catalog->crashed)
		json_decref(finding);
	else
		capture_record(catalog->capture, "finding", finding);
	catalog->crashed = true;
}

void crash_record(struct catalog *catalog, const struct scene *scene, const char *fault,
		  const char *summary)
{
	json_t *finding = kernel_finding(catalog, "crash", scene->launch);
	if (!field(finding, "kernel"))
		json_object_set_new(finding, "kernel",
				    json_text(scene->library ? scene->library : "a kernel"));
	kernel_finding_at_line(finding, catalog, scene->launch, (size_t)scene->line);
	json_object_set_new(finding, "inputs_saved", json_boolean(scene->inputs_saved));
	auto_free char *whole = xasprintf("%s in %s.", summary, field_string(finding, "kernel"));
	record(catalog, finding, fault, whole);
}

void crash_record_on_device(struct catalog *catalog, const json_t *launch, const char *kernel,
			    const char *fault)
{
	auto_free char *summary = xasprintf(
		"the device faulted in %s: %s.%s", kernel, fault,
		strcasestr(fault, "assert")
			? " That is usually an index out of range, which eager would refuse too."
			: "");
	json_t *finding = kernel_finding(catalog, "crash", launch);
	json_object_set_new(finding, "kernel", json_text(kernel));
	record(catalog, finding, "device", summary);
}
