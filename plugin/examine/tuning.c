#include "examine/tuning.h"

#include "examine/kernel_facts.h"
#include "examine/unchecked.h"

static struct tried_group *group_of(struct call_evidence *call, int64_t launch,
				    const struct candidate *candidate)
{
	foreach (tried, call->groups)
		if (tried->launch == launch && tried->number == candidate->group)
			return tried;
	struct tried_group *tried = list_add(call->groups);
	*tried =
		(struct tried_group){ launch, candidate->group, .group.chosen = candidate->chosen };
	arena_list(call->arena, tried->configurations, candidate->configurations.count);
	foreach (text, candidate->configurations)
		tried->configurations.items[tried->configurations.count++] =
			arena_text(call->arena, *text);
	return tried;
}

void tuning_take(struct call_evidence *call, const struct trial_driver *driver)
{
	const struct tensor_message *facts = &driver->observation.facts;
	struct tried_group *tried = group_of(call, facts->origin->launch, facts->candidate);
	struct candidate_tensor tensor = { facts->op, facts->order, facts->origin->stored,
					   facts->region->hidden, driver->trial.outcome };
	if (candidate_group_take(&tried->group, &tensor))
		tried->damage = driver->damage;
}

struct configurations tuning_describe(const struct call_evidence *call, int64_t launch)
{
	struct configurations all = { 0 };
	foreach (tried, call->groups) {
		if (tried->launch != launch || (tried->group.undecided && !tried->group.wrong))
			continue;
		for (size_t i = 0; i < tried->configurations.count; i++)
			*list_add(all) = (struct configuration){ tried->configurations.items[i],
								 tried->group.chosen && i == 0,
								 tried->group.wrong };
	}
	auto_free struct configuration *items = all.items;
	all.items = items ? arena_copy(call->arena, items, all.count, sizeof(*items)) : NULL;
	return all;
}

bool tuning_is_latent_fault(const struct call_evidence *call, const struct tried_group *tried)
{
	bool chosen_is_right = false;
	foreach (other, call->groups) {
		if (other->launch != tried->launch)
			continue;
		if (other < tried && other->group.wrong)
			return false;
		chosen_is_right |=
			other->group.chosen && !other->group.wrong && !other->group.undecided;
	}
	return tried->group.wrong && chosen_is_right;
}

struct finding tuning_finding(const struct call_evidence *call, const struct tried_group *tried)
{
	struct finding finding =
		kernel_finding(call->graphs, (struct launch_site){ call->site, tried->launch },
			       FAULT_CONFIGURATION, call->arena);
	finding.stage = STAGE_CODEGEN;
	finding.culprit = call_evidence_place(call, candidate_group_culprit(&tried->group));
	finding.damage = tried->damage;
	finding.configurations = tuning_describe(call, tried->launch);
	return finding;
}

void tuning_note_undecided(const struct call_evidence *call)
{
	foreach (tried, call->groups) {
		const char *kernel = phase_kernel(call->phase, tried->launch);
		if (!kernel || !tried->group.undecided || tried->group.wrong)
			continue;
		auto_free char *what = xasprintf("the autotuner's candidates for %s", kernel);
		unchecked_note(call->graphs, call->site, NOBODY, what,
			       "eager could not repeat the kernel on its own inputs");
	}
}
