#include "examine/overread.h"

#include "examine/kernel_facts.h"

// Ordinary padding reads outside its input; as a finding, that would stand in front of the real
// answer. The agent says whether only masked loads strayed, and whether what they read there
// reaches a result.
bool overread_note(struct graphs *graphs, const json_t *call, const json_t *stray)
{
	if (field_flag(stray, "write") || !field_flag(stray, "masked") || field_flag(stray, "used"))
		return false;
	auto_free char *name =
		kernel_argument_name(graphs, stray, (size_t)field_integer(stray, "argument", 0));
	auto_free char *what = xasprintf("discarded lanes outside %s in %s", name,
					 field_string(graphs_launch(graphs, stray), "name"));
	graphs_unchecked(graphs, call, what,
			  "a masked vector load reads outside that buffer, as Inductor's do at the "
			  "edges; the extra lanes change no result, but can crash if the buffer "
			  "borders an unmapped page");
	return true;
}
