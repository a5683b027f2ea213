#include "report/groups.h"

#include "util/buffer.h"
#include "util/map.h"
#include "util/text.h"

#include <string.h>

enum {
	MOST_NAMED = 3,
};

static char *key_of(const struct finding *finding)
{
	if (finding->fault == FAULT_AMPLIFIED || finding->fault == FAULT_DRAWS)
		return xstrdup(choice_name(&fault_type, finding->fault));
	const struct place *place =
		place_or_nowhere(finding->culprit ? finding->culprit : finding->at);
	// Ops inside stock modules share the caller's line, so the name tells those apart.
	return xasprintf("%d %d %d %d %lld %s %s %s", finding->verdict, finding->fault,
			 finding->stage, place_is_gradient(place), (long long)place->line,
			 place->op, place->file, *place->op ? "" : finding->summary);
}

// A later account of one graph's forward or backward is made only if it is worse.
static bool matters_more(const struct finding *finding, const struct finding *than)
{
	if (finding->concern != than->concern)
		return finding->concern > than->concern;
	return finding->call.phase == than->call.phase &&
	       finding->output_share > than->output_share;
}

struct groups groups_of(const struct report *report)
{
	struct groups groups = { 0 };
	auto_map struct map positions = { 0 };
	foreach (finding, report->findings) {
		auto_free char *key = key_of(finding);
		struct group *group = list_at(groups, map_get(&positions, key));
		if (!group) {
			map_add(&positions, key);
			list_add(groups)->lead = finding;
			continue;
		}
		bool leads = matters_more(finding, group->lead);
		// NOLINTNEXTLINE(bugprone-sizeof-expression): the array does hold pointers
		*list_add(group->others) = leads ? group->lead : finding;
		group->lead = leads ? finding : group->lead;
	}
	return groups;
}

void groups_deinit(struct groups *groups)
{
	foreach (group, *groups)
		free((void *)group->others.items);
	free(groups->items);
}

// model.layers.3.mlp becomes model.layers.*.mlp.
static char *pattern_of(const char *module)
{
	struct buffer pattern = { 0 };
	for (const char *at = module; *at;) {
		size_t length = strcspn(at, ".");
		bool is_number = length && strspn(at, "0123456789") == length;
		buffer_append(&pattern, is_number ? "*" : at, is_number ? 1 : length);
		at += length;
		if (*at)
			buffer_append(&pattern, at++, 1);
	}
	return buffer_take(&pattern);
}

// The first few of some names, without repeats.
struct names {
	struct map seen;
	struct buffer words;
};

static void names_add(struct names *names, const char *name)
{
	if (*name && map_add(&names->seen, name) && map_count(&names->seen) <= MOST_NAMED)
		buffer_printf(&names->words, "%s%s", names->words.length ? ", " : "", name);
}

// Consumes `names`.
static void names_say(struct names *names, const char *noun, struct buffer *sentence)
{
	int64_t count = (int64_t)map_count(&names->seen);
	if (count)
		buffer_printf(sentence, ", in %s%s %s", noun, text_plural(count),
			      names->words.data);
	if (count > MOST_NAMED)
		buffer_printf(sentence, " and %s more", text_count(count - MOST_NAMED).text);
	map_deinit(&names->seen);
	buffer_deinit(&names->words);
}

char *group_others_in_words(const struct group *group)
{
	const struct finding *lead = group->lead;
	int64_t count = (int64_t)group->others.count;
	if (!count)
		return xstrdup("");
	struct names modules = { 0 };
	struct names tests = { 0 };
	foreach (other, group->others) {
		const char *module = place_or_nowhere((*other)->culprit)->module;
		auto_free char *pattern = count > 1 ? pattern_of(module) : xstrdup(module);
		if (lead->fault != FAULT_AMPLIFIED &&
		    strcmp(module, place_or_nowhere(lead->culprit)->module) != 0)
			names_add(&modules, pattern);
		if (strcmp((*other)->occasion.test, lead->occasion.test) != 0)
			names_add(&tests, (*other)->occasion.test);
	}
	struct buffer words = { 0 };
	if (lead->fault == FAULT_AMPLIFIED)
		buffer_printf(&words, "Rounding also shows in %s more pass%s, to no worse effect",
			      text_count(count).text, count == 1 ? "" : "es");
	else
		buffer_printf(&words, "The same is found in %s more place%s",
			      text_count(count).text, text_plural(count));
	names_say(&modules, "module", &words);
	names_say(&tests, "test", &words);
	buffer_printf(&words, ".");
	return buffer_take(&words);
}
