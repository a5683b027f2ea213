#include "session/crash.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

bool crash_is_fault_signal(int status)
{
	int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
	       signal == SIGABRT;
}

void crash_record(struct catalog *catalog, const json_t *call, const char *kernel,
		  const char *summary)
{
	if (catalog->crashed)
		return;
	catalog->crashed = true;
	auto_json json_t *place = catalog_place(catalog, call, -1);
	json_t *finding = json_pack("{s:s, s:o, s:o}", "verdict", "crash", "summary",
				    json_text(summary), "kernel", json_text(kernel));
	fields_copy(finding, place, (const char *const[]){ "graph", "call", "phase", NULL });
	capture_record(catalog->capture, "finding", finding);
}

void crash_record_on_device(struct catalog *catalog, const json_t *call, const char *kernel,
			    const char *fault)
{
	auto_free char *summary = xasprintf(
		"the device faulted in %s: %s.%s", kernel, fault,
		strcasestr(fault, "assert")
			? " That is usually an index out of range, which eager would refuse too."
			: "");
	crash_record(catalog, call, kernel, summary);
}
