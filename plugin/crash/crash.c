#include "crash/crash.h"

#include "examine/occasions.h"
#include "report/explain.h"

#include <string.h>

static void record(struct graphs *graphs, struct finding *finding, struct arena *arena)
{
	explain_finding(finding, arena);
	if (!graphs->crashed)
		occasions_add_finding(graphs, *finding);
	graphs->crashed = true;
}

void crash_record(struct graphs *graphs, const struct crash_site *site, enum fault fault,
		  const char *summary)
{
	auto_arena struct arena *arena = arena_create(NULL);
	struct finding finding = kernel_finding(graphs, site->at, fault, arena);
	if (!*finding.kernel)
		finding.kernel = site->library ? site->library : "a kernel";
	kernel_finding_at_line(&finding, graphs, site->at, (size_t)site->line, site->signal, arena);
	finding.inputs_saved = site->inputs_saved;
	finding.summary = arena_printf(arena, "%s in %s.", summary, finding.kernel);
	record(graphs, &finding, arena);
}

void crash_record_on_device(struct graphs *graphs, struct launch_site at, const char *kernel,
			    const char *fault)
{
	auto_arena struct arena *arena = arena_create(NULL);
	struct finding finding = kernel_finding(graphs, at, FAULT_DEVICE, arena);
	finding.kernel = kernel;
	finding.summary = arena_printf(
		arena, "the device faulted in %s: %s.%s", kernel, fault,
		strcasestr(fault, "assert")
			? " That is usually an index out of range, which eager would refuse too."
			: "");
	record(graphs, &finding, arena);
}
