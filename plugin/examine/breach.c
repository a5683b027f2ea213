#include "examine/breach.h"

#include "examine/occasions.h"
#include "report/explain.h"

struct finding breach_finding(const struct breach *breach, const struct place *culprit)
{
	struct finding finding = BLANK(finding);
	finding.fault = FAULT_REGISTRATION;
	finding.verdict = fault_verdict(finding.fault);
	finding.stage = STAGE_REGISTRATION;
	finding.culprit = culprit;
	finding.call = culprit->call;
	finding.breach = breach;
	return finding;
}

void breach_take(struct graphs *graphs, struct graph_phase *phase,
		 const struct breach_message *message)
{
	auto_arena struct arena *arena = arena_create(NULL);
	struct place culprit = graphs_place(graphs, message->site, message->op);
	if (!*culprit.op)
		culprit.op = message->breach.name;
	struct finding finding = breach_finding(&message->breach, &culprit);
	explain_finding(&finding, arena);
	// The comparison with Python may come to the same line.
	graphs_take_python_fault(graphs, &culprit);
	if (history_take_breach(phase->history, message->breach.name))
		occasions_add_finding(graphs, finding);
}
