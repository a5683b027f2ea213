// Everything gathered in one examining pass: the verdict module's docket, and beside each tensor in
// it what the report needs. The agent's messages are turned into evidence here.
#pragma once

#include "session/catalog.h"
#include "session/sighting.h"
#include "verdict/forms.h"

struct dossier {
	struct catalog *catalog; // borrowed
	struct phase *phase;
	json_t *call; // the message that names the call
	struct docket docket;
	json_t *entries; // for each tensor of the docket, its entry in the report
	json_t *forms;	 // as the agent described them
	json_t *strays;	 // the launches that went outside their buffers
};

void dossier_init(struct dossier *dossier, struct catalog *catalog, struct phase *phase,
		  json_t *call);
void dossier_deinit(struct dossier *dossier);

// A new object; null for NOBODY.
json_t *dossier_place(const struct dossier *dossier, int64_t op);
// Borrowed; NULL for NOBODY.
json_t *dossier_entry(const struct dossier *dossier, int64_t tensor);
json_t *dossier_make_entry(const struct dossier *dossier, const struct sighting *sighting);
// Adds a sighting to the docket, untried, with its entry. Returns its position.
int64_t dossier_add(struct dossier *dossier, const struct sighting *sighting);
// Judges the forms of a "forms" message.
void dossier_add_forms(struct dossier *dossier, pid_t pid, const json_t *message);
